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
                                                          .start = DeviceWork::Start::before_all});
  }
};

}  // namespace cultivar
