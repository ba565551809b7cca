#include "fitness/runner/stopwatch.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "fitness/cpu/mapping.h"

namespace cultivar {
namespace {

class CpuStopwatch final : public Stopwatch {
 public:
  Memory map(const Descriptor& arena, std::uint64_t bytes) override {
    return map_memory(arena.get(), bytes);
  }

  Memory allocate(std::uint64_t bytes) override {
    static constexpr std::align_val_t kAligned{256};
    return {static_cast<std::byte*>(operator new(bytes, kAligned)),
            [](std::byte* memory) { operator delete(memory, kAligned); }};
  }

  void copy(void* to, const void* from, std::uint64_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  void clear(std::span<std::byte> memory) override { std::ranges::fill(memory, std::byte{}); }

  [[nodiscard]] void* stream() const override { return nullptr; }
  void settle() override {}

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
