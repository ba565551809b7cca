#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Times the reference, which also shows that the task is sound.
class ReferenceTiming final : public DeviceSource {
 public:
  explicit ReferenceTiming(SearchContext& context) : DeviceSource{context, "opening"} {}

  bool due(Phase /*phase*/, const Take& take) override {
    return !search_.reference.passed() && take(DeviceWork{.id = job_id(""),
                                                          .purpose = Purpose::BASELINE,
                                                          .contenders = {kNoVariant},
                                                          .start = DeviceWork::Start::before_all,
                                                          .with_compiled = shows_compiler()});
  }

 private:
  /// Prompts say what torch.compile makes of the task, unless the search has no time to wait for
  /// it.
  [[nodiscard]] bool shows_compiler() const {
    constexpr double kShortSearchSeconds = 1800;
    const double budget = search_.plan->getBudget().getSeconds();
    return search_.has_models() && !search_.learns() &&
           (budget == 0 || budget >= kShortSearchSeconds);
  }
};

}  // namespace cultivar
