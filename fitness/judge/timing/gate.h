#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fitness/memory.h"
#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

/// Each field is a multiple of 16.
struct Copy {
  std::byte* to;
  const std::byte* from;
  std::uint64_t bytes;
};

/// Each starts at a multiple of 16.
using Buffers = std::vector<std::span<std::byte>>;

/// What the judge's own clock saw of one call. Both times include the cost of handing over.
struct Observation {
  Microseconds during{};  ///< From the judge's word to start until the word that it is done.
  /// On a GPU, what showing the inputs and reading the outputs took. On a CPU, the runner's
  /// processor time from before the first of those until after the second.
  Microseconds around{};
};

/// The judge's side of a gated call; see fitness/gate_flags.h. A GPU runs one process's work at a
/// time, so whatever the runner gives it delays the judge's own work, which reads the device's
/// clock.
class Gate {
 public:
  virtual ~Gate() = default;

  /// Queues all of this and does not wait: the `inputs`' copies, a flush of the cache, the signal
  /// to go, the wait until it is done, and a secret checksum of the `outputs`.
  virtual void open(std::byte* flags, const std::vector<Copy>& inputs, const Buffers& outputs) = 0;
  /// Call once the runner has finished or ended. Throws Unavailable.
  virtual Observation close(std::byte* flags) = 0;
  /// Whether these hold what the outputs did as soon as the last call was done.
  virtual bool saw(const Buffers& outputs) = 0;

  /// A block of the runner's memory. Throws Unavailable.
  virtual Memory map(const Descriptor& block, std::uint64_t bytes) = 0;
};

}  // namespace cultivar
