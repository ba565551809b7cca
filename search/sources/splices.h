#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Joins the variants that are best on each workload, as the search doubles and as it ends.
class Splices final : public DeviceSource {
 public:
  explicit Splices(SearchContext& context) : DeviceSource{context, ""} {}

  bool due(Phase phase, const Take& take) override {
    const SearchBudget& budget = context_.budget;
    if (!budget.has_places(1)) return false;
    const bool is_closing = phase == Phase::closing;
    const bool is_last_chance = (is_closing || !budget.has_places(2)) &&
                                search_.unscreened.empty() &&
                                context_.claims.best(phase) == nullptr;
    const bool is_due =
        is_last_chance ? context_.splicer.has_plan() : !is_closing && context_.splicer.is_overdue();
    return is_due && take(DeviceWork{});
  }

  std::optional<Record<Job>> start(const Work& /*work*/, const WorkerSlot& slot) override {
    return DeviceSource::start(screen_of(context_.journal, context_.splicer.add_splice()), slot);
  }
};

}  // namespace cultivar
