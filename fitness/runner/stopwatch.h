#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

/// A runner's hold on one device: the arena, and the timed call.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  [[nodiscard]] virtual std::byte* arena() const = 0;

  /// What a kernel's last argument is, on targets that have streams.
  [[nodiscard]] virtual void* stream() const = 0;

  /// Makes the cache cold, runs `call`, waits for all the work it gave the device, and returns how
  /// long that work took. `used` is the part of the arena in play. Throws Error if the device
  /// fails.
  virtual Microseconds time(const std::function<void()>& call, std::span<std::byte> used) = 0;
};

std::unique_ptr<Stopwatch> open_cpu_stopwatch(const Descriptor& arena, std::uint64_t bytes);
std::unique_ptr<Stopwatch> open_cuda_stopwatch(const Descriptor& arena, std::uint64_t bytes);

}  // namespace cultivar
