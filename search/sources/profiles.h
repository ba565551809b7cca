#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Profiles a parent that an island is waiting for.
class Profiles final : public DeviceSource {
 public:
  explicit Profiles(SearchContext& context) : DeviceSource{context, "profile-"} {}

  bool due(Phase phase, const Take& take) override {
    const Family* parent =
        phase == Phase::searching && context_.has_room() ? context_.islands.unprofiled() : nullptr;
    return parent != nullptr &&
           take(DeviceWork{job_id(std::to_string(parent->best)), Purpose::PROFILE, {parent->best}});
  }

 private:
  /// Records an empty profile.
  std::string abandon(const DeviceWork& work, const std::string& reason) override {
    context_.journal.record([&](Entry::Builder entry) {
      entry.initEvaluated().setJob(work.id);
      Evaluation::Builder evaluation = entry.getEvaluated().initEvaluation();
      evaluation.setPurpose(Purpose::PROFILE);
      evaluation.initMeasurements(1)[0].setVariant(work.contenders[0]);
    });
    return fmt::format("#{} goes without a profile, since {}", work.contenders[0], reason);
  }
};

}  // namespace cultivar
