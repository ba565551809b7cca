#pragma once

#include <algorithm>

#include "search/sources/champion_duels.h"
#include "search/sources/device_source.h"

namespace cultivar {

/// Times the champion beside its baselines, so that the last word on its speed-up comes from one
/// device at one time, and from samples that did not pick it.
class FinalTiming final : public DeviceSource {
 public:
  explicit FinalTiming(SearchContext& context) : DeviceSource{context, "closing-"} {}

  bool due(Phase phase, const Take& take) override {
    const VariantState* champion = search_.champion();
    if (phase != Phase::closing || champion == nullptr || search_.learns()) return false;
    const bool is_title_at_stake =
        context_.fleet.leases_any(context_.journal.job_id(ChampionDuels::kKind));
    // Its result can bring another duel, which measures the champion apart from its baselines.
    DeviceWork work{job_id(fmt::format("{}-{}-{}-{}", champion->id(), search_.baseline().id(),
                                       search_.members.size(), search_.duels.size())),
                    Purpose::BASELINE,
                    {champion->id(), kNoVariant},
                    Scrutiny::FULL,
                    is_title_at_stake ? DeviceWork::Start::not_yet : DeviceWork::Start::after_all,
                    true};
    if (search_.evaluated_jobs.contains(work.id)) return false;
    for (const VariantId id : search_.starts) {
      if (id != champion->id() && is_baseline(search_.members.at(id)))
        work.contenders.push_back(id);
    }
    return take(std::move(work));
  }

 private:
  /// A starting kernel that is far behind the best one on every workload need not be timed again.
  [[nodiscard]] bool is_baseline(const VariantState& start) const {
    constexpr double kFarBehind = 1.25;
    return start.passed() &&
           !std::ranges::equal(start.latencies_us(), search_.baseline().latencies_us(),
                               [](double own, double best) { return own > kFarBehind * best; });
  }
};

}  // namespace cultivar
