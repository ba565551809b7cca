#include "fitness/runner/stopwatch.h"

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
  CpuStopwatch(const Descriptor& arena, std::uint64_t bytes)
      : arena_{map_memory(arena.get(), bytes)} {}

  [[nodiscard]] std::byte* arena() const override { return arena_; }
  [[nodiscard]] void* stream() const override { return nullptr; }

  Microseconds time(const std::function<void()>& call, std::span<std::byte> used) override {
    // The judge has just written the tensors, perhaps from another core. Pulling them here and then
    // pushing them out of L2 leaves them in the same place whichever core that was.
    read_every_line(used);
    read_every_line(eviction_);
    const auto start = Clock::now();
    call();
    return Clock::now() - start;
  }

 private:
  std::byte* arena_;  ///< Mapped for the life of the process.
  std::vector<std::byte> eviction_{2 * l2_bytes(), std::byte{1}};
};

}  // namespace

std::unique_ptr<Stopwatch> open_cpu_stopwatch(const Descriptor& arena, std::uint64_t bytes) {
  return std::make_unique<CpuStopwatch>(arena, bytes);
}

}  // namespace cultivar
