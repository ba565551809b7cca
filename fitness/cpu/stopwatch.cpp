#include "fitness/runner/stopwatch.h"

#include <cstring>
#include <vector>

#include "fitness/cpu/mapping.h"

namespace cultivar {
namespace {

void read_every_line(std::span<const std::byte> memory) {
  constexpr std::size_t kLine = 64;
  const volatile std::byte* bytes = memory.data();
  for (std::size_t i = 0; i < memory.size(); i += kLine) static_cast<void>(std::byte{bytes[i]});
}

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

  [[nodiscard]] void* stream() const override { return nullptr; }
  void settle() override {}

  Lap time(const std::function<void()>& call, std::span<std::byte> used, bool /*traced*/) override {
    // The judge has just written the tensors, perhaps from another core. Pulling them here and then
    // pushing them out of L2 leaves them in the same place whichever core that was.
    read_every_line(used);
    read_every_line(eviction_);
    const auto start = Clock::now();
    call();
    return {Clock::now() - start};
  }

  bool deliver(const std::vector<Delivery>& deliveries) override {
    for (const Delivery& each : deliveries) std::memmove(each.to, each.from, each.bytes);
    for (const Delivery& each : deliveries) {
      if (each.is_own) std::memset(each.from, kSpoiled, each.bytes);
    }
    return true;
  }

 private:
  std::vector<std::byte> eviction_{2 * l2_bytes(), std::byte{1}};
};

}  // namespace

std::unique_ptr<Stopwatch> open_cpu_stopwatch() { return std::make_unique<CpuStopwatch>(); }

}  // namespace cultivar
