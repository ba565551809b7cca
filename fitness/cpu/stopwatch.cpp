#include "fitness/runner/stopwatch.h"

#include <cstring>
#include <vector>

namespace cultivar {
namespace {

class CpuStopwatch final : public Stopwatch {
 public:
  /// The judge holds this time to its own clock, so nothing that takes long may be left out of it.
  Lap time(const Invocation& call, bool /*traced*/) override {
    const auto start = Clock::now();
    const std::vector<Delivery> deliveries = call();
    for (const Delivery& each : deliveries) std::memmove(each.to, each.from, each.bytes);
    for (const Delivery& each : deliveries) {
      if (each.is_own) std::memset(each.from, kSpoiled, each.bytes);
    }
    return {Clock::now() - start};
  }
};

}  // namespace

std::unique_ptr<Stopwatch> open_cpu_stopwatch() { return std::make_unique<CpuStopwatch>(); }

}  // namespace cultivar
