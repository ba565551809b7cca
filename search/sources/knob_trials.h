#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Tries another setting of the knobs of the family that most deserves one.
class KnobTrials final : public DeviceSource {
 public:
  explicit KnobTrials(SearchContext& context) : DeviceSource{context, ""} {}

  bool due(Phase phase, const Take& take) override {
    const Family* family =
        phase == Phase::searching && context_.has_room() ? context_.knobs.neediest() : nullptr;
    return family != nullptr && take(DeviceWork{.contenders = {family->id()}});
  }

  std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) override {
    const Family& family = search_.families.at(std::get<DeviceWork>(work).contenders[0]);
    return DeviceSource::start(screen_of(context_.journal, context_.knobs.add_trial(family)), slot);
  }
};

}  // namespace cultivar
