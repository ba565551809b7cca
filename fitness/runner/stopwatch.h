#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "fitness/memory.h"
#include "protocol/profile.capnp.h"
#include "protocol/record.h"
#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

struct Lap {
  Microseconds latency;
  bool stray = false;  ///< The device was given work since it last settled.
  std::vector<Record<Launch>> launches;
};

/// An output that a kernel returned, and its place.
struct Delivery {
  void* to;
  void* from;
  std::uint64_t bytes;
  bool is_own = false;  ///< It is in the kernel's memory, not the arena.
};

/// Spoils a delivered output, or a kernel could keep part of its answer for the next call.
constexpr int kSpoiled = 0xff;

/// A runner's hold on one device. Each function throws Error if the device fails.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  virtual Memory map(const Descriptor& arena, std::uint64_t bytes) = 0;
  /// Exactly this much, so that a sanitizer knows where it ends.
  virtual Memory allocate(std::uint64_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::uint64_t bytes) = 0;

  /// Takes a device that serves one process at a time. Throws Unavailable.
  virtual void claim() {}

  /// What a kernel's last argument is, on targets that have streams.
  [[nodiscard]] virtual void* stream() const = 0;

  /// Waits for the device, whose work so far was not meant to be timed.
  virtual void settle() = 0;

  /// Makes the cache cold, runs `call`, waits for all the work it gave the device, and returns how
  /// long that work took. `used` is the part of the arena in play.
  virtual Lap time(const std::function<void()>& call, std::span<std::byte> used, bool traced) = 0;
  /// Makes these copies after a lap, and spoils the kernel's own. False if the device did anything
  /// else meanwhile.
  virtual bool deliver(const std::vector<Delivery>& deliveries) = 0;
};

std::unique_ptr<Stopwatch> open_cpu_stopwatch();
/// Under a sanitizer or a profiler it cannot be `timing`, and must not be asked to.
/// The device starts on a call's work only once the call has returned, or has taken `hold`.
std::unique_ptr<Stopwatch> open_cuda_stopwatch(bool timing, Microseconds hold);
std::unique_ptr<Stopwatch> open_neuron_stopwatch();

}  // namespace cultivar
