#pragma once

#include <cstdint>

#include "protocol/names.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// A target's plain facts. Its factories are in fitness/, and its prompt text in mutators/.
struct TargetTraits {
  Language language;        ///< That its native kernels are written in.
  Target reference_target;  ///< Where a task's reference runs. A NeuronCore runs only NKI.
  /// How many times its usual time a canary may take. A core is shared with other programs.
  double canary_slowdown;
  std::uint64_t most_probed_bytes;  ///< Past this, `cultivar task` would not be quick.
};

/// Throws Malformed for a target that this version does not know.
inline const TargetTraits& traits_of(Target target) {
  static constexpr TargetTraits kCpu{Language::CPP, Target::CPU, 3, 128U << 20};
  static constexpr TargetTraits kCuda{Language::CUDA, Target::CUDA, 1.2, 2048U << 20};
  static constexpr TargetTraits kNeuron{Language::PYTHON, Target::CPU, 1.2, 128U << 20};
  switch (target) {
    case Target::CPU:
      return kCpu;
    case Target::CUDA:
      return kCuda;
    case Target::NEURON:
      return kNeuron;
  }
  throw Malformed{"the target {} is from a later version; upgrade Cultivar", name_of(target)};
}

}  // namespace cultivar
