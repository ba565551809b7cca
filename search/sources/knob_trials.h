#pragma once

#include <algorithm>

#include "search/sources/device_source.h"
#include "search/tuning/stopping_rule.h"

namespace cultivar {

/// Tries another setting of the knobs of the family that most deserves one.
class KnobTrials final : public DeviceSource {
 public:
  explicit KnobTrials(SearchContext& context) : DeviceSource{context, ""} {}

  bool due(Phase phase, const Take& take) override {
    const Family* family =
        phase == Phase::searching && context_.has_room() ? context_.knobs.neediest() : nullptr;
    return family != nullptr && !has_enough_out(*family) &&
           take(DeviceWork{.contenders = {family->id()}});
  }

  std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) override {
    const Family& family = search_.families.at(std::get<DeviceWork>(work).contenders[0]);
    return DeviceSource::start(screen_of(context_.journal, context_.knobs.add_trial(family)), slot);
  }

 private:
  /// A trial is chosen without the results of those that are out, so a young family has few out.
  [[nodiscard]] bool has_enough_out(const Family& family) const {
    const std::size_t devices =
        std::max<std::size_t>(context_.fleet.devices_for(search_).measuring, 1);
    return family.members.size() - family.judged >=
           std::max<std::size_t>(devices * (kMostProbed - 1), family.judged / 2);
  }
};

}  // namespace cultivar
