#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "fitness/cpu/mapping.h"
#include "protocol/judge.capnp.h"
#include "protocol/record.h"
#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

struct Lap {
  Microseconds latency{};
  bool stray = false;  ///< The device was given work since it last settled.
  std::vector<Record<Launch>> launches;
  std::vector<std::string> work;  ///< As FromRunner has it.
  bool delivered = false;         ///< Returned outputs were copied into place off the clock.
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

/// Makes one call, and gives the outputs that it returned.
using Invocation = std::function<std::vector<Delivery>()>;

/// A place in a block of memory that the judge can map.
struct SharedPlace {
  int descriptor;
  std::uint64_t block_bytes;
  std::uint64_t offset;
};

/// The runner's side of a gate, on a device that has streams. See fitness/gate_flags.h.
class GatedCalls {
 public:
  virtual ~GatedCalls() = default;

  /// It does not synchronise with the default stream.
  [[nodiscard]] virtual void* second_stream() const = 0;

  /// Queues the call's work between the two flags, and does not wait.
  virtual void queue(std::byte* flags, Route route, const Invocation& call) = 0;
  /// Waits for that work.
  virtual Lap finish() = 0;

  /// Empty if the judge cannot read this output where it was returned.
  [[nodiscard]] virtual std::optional<SharedPlace> find_shared(const Delivery& output) const = 0;

  /// Records a call on the second stream as a graph. Returns why it cannot, or nothing.
  virtual std::string capture(const Invocation& call) = 0;
};

/// A runner's hold on one device. Each function throws Error if the device fails.
/// The defaults suit an arena in the host's memory, and calls that return when their work is done.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  virtual Memory map(const Descriptor& arena, std::uint64_t bytes) {
    return map_memory(arena.get(), bytes);
  }
  /// Exactly this much, so that a sanitizer knows where it ends.
  virtual Memory allocate(std::uint64_t bytes) {
    static constexpr std::align_val_t kAligned{256};
    return {static_cast<std::byte*>(operator new(bytes, kAligned)),
            [](std::byte* memory) { operator delete(memory, kAligned); }};
  }
  virtual void copy(void* to, const void* from, std::uint64_t bytes) {
    std::memcpy(to, from, bytes);
  }
  /// Writes as a kernel would: on its stream, with no wait. With no source, it writes zeros.
  virtual void write(std::span<std::byte> to, const std::byte* from) {
    from != nullptr ? std::memcpy(to.data(), from, to.size())
                    : std::memset(to.data(), 0, to.size());
  }

  /// Takes a device that serves one process at a time. Throws Unavailable.
  virtual void claim() {}

  /// Undoes the settings that one kernel may have left for the next.
  virtual void reset() {}

  /// What a kernel's last argument is, on targets that have streams.
  [[nodiscard]] virtual void* stream() const { return nullptr; }
  /// Null on the others.
  virtual GatedCalls* gated() { return nullptr; }

  /// Waits for the device, whose work so far was not meant to be timed.
  virtual void settle() {}

  /// Makes the call, waits for all the work it gave the device, and returns how long that work
  /// took. It also copies returned outputs into place, and spoils the kernel's own.
  virtual Lap time(const Invocation& call, bool traced) = 0;
  /// The same steps with no call.
  virtual Lap idle() {
    return time([] { return std::vector<Delivery>{}; }, false);
  }
};

/// When a GPU's activity is recorded.
enum class Watching {
  always,
  once_timing,  ///< It would slow the launches by which torch.compile autotunes.
  never,        ///< Under a sanitizer or a profiler. Nothing can then be timed.
};

std::unique_ptr<Stopwatch> open_cpu_stopwatch();
/// A queued call's work starts once the call has returned, or has taken `hold`.
std::unique_ptr<Stopwatch> open_cuda_stopwatch(Watching watching, CallStart start,
                                               Microseconds hold);
std::unique_ptr<Stopwatch> open_neuron_stopwatch();

}  // namespace cultivar
