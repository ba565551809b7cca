#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/clock.h"

namespace cultivar {

/// Each field is a multiple of 16.
struct Copy {
  std::byte* to;
  const std::byte* from;
  std::uint64_t bytes;
};

/// What the judge's own clock saw of one call. Both times include the cost of handing over.
struct Observation {
  Microseconds during{};  ///< From the judge's word to start until the word that it is done.
  /// On a GPU, what showing the inputs and taking the outputs took. On a CPU, the runner's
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
  /// to go, the wait until it is done, and the `outputs`' copies.
  virtual void open(std::byte* flags, const std::vector<Copy>& inputs,
                    const std::vector<Copy>& outputs) = 0;
  /// Call once the runner has finished or ended. Throws Unavailable.
  virtual Observation close(std::byte* flags) = 0;
};

}  // namespace cultivar
