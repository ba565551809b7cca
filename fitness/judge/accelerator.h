#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "fitness/input_recipe.h"
#include "fitness/judge/timing/gate.h"
#include "fitness/memory.h"
#include "fitness/tally.h"
#include "protocol/evaluate.capnp.h"
#include "protocol/record.h"
#include "sandbox/sandbox.h"
#include "support/descriptor.h"

namespace cultivar {

/// Memory that a runner can map, given the descriptor.
struct Arena {
  Memory memory;
  std::uint64_t bytes = 0;
  Descriptor descriptor;
};

/// The judge's hands on one device. Work takes effect in the order asked for, and a function that
/// returns a finding has waited for it. Every failure throws Unavailable.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  [[nodiscard]] virtual Record<Device> describe() const = 0;
  /// For each device of this kind on this host, the NAME=VALUE that selects it.
  [[nodiscard]] virtual std::vector<std::string> peers() const = 0;

  /// Lets a sandboxed runner reach this device.
  virtual void admit(Command& runner, Access& access) const = 0;

  /// Whether the device shares no memory, and serves one process at a time. The arena is then the
  /// host's, and a runner copies it in and out around each call. It runs no code of the kernel's.
  [[nodiscard]] virtual bool is_detached() const { return false; }

  /// Whether kernels run on one of the host's own cores.
  [[nodiscard]] virtual bool is_host() const { return false; }
  /// Null unless calls are queued on streams.
  virtual Gate* gate() { return nullptr; }

  [[nodiscard]] virtual std::uint64_t free_bytes() const = 0;
  virtual Memory allocate(std::uint64_t bytes) = 0;
  /// Slower, and takes none of the device's own.
  virtual Memory allocate_on_host(std::uint64_t bytes) = 0;
  virtual Arena share(std::uint64_t bytes) = 0;

  /// Either side may be in host memory. A copy to the host is done when this returns.
  virtual void copy(void* to, const void* from, std::uint64_t bytes) = 0;
  virtual void fill(void* to, std::uint8_t byte, std::uint64_t bytes) = 0;
  virtual void generate(void* to, const InputRecipe& recipe) = 0;
  virtual void distort(void* tensor, const Distortion& distortion) = 0;

  virtual Tally compare(const Comparison& comparison) = 0;
  /// The offset of the first byte that differs, or kNowhere.
  virtual std::uint64_t first_difference(const std::byte* a, const std::byte* b,
                                         std::uint64_t bytes) = 0;

  /// Undoes any claim that a kernel has laid to the cache, which would outlast a flush.
  virtual void release_cache() = 0;

  /// Waits until all work is done, so that another process may look.
  virtual void finish() = 0;

  /// What would spoil a measurement now, such as "the GPU was too hot". Empty if nothing would.
  virtual std::string disturbance() = 0;

  /// The ceilings, each measured when first asked for. NaN where it cannot be.
  /// `footprint` is how many bytes the work touches in all.
  virtual double bytes_per_second(std::uint64_t footprint) = 0;
  /// `reduced` allows float32 to be computed in a narrower type.
  virtual double flops_per_second(Dtype dtype, bool reduced) = 0;
  /// No call that does anything is shorter.
  [[nodiscard]] virtual Microseconds shortest_call() const = 0;
};

std::unique_ptr<Accelerator> open_cpu_accelerator();
std::unique_ptr<Accelerator> open_cuda_accelerator();
/// `chip` is empty for what the host says of itself.
std::unique_ptr<Accelerator> open_neuron_accelerator(std::string_view chip);

}  // namespace cultivar
