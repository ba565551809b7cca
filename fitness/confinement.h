#pragma once

#include <string>
#include <vector>

#include "protocol/fields.h"
#include "protocol/settings.capnp.h"
#include "sandbox/folders.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {

/// For compilers and runners.
inline Limits untrusted_limits(WorkerSettings::Reader settings) {
  return {.memory_bytes = std::uint64_t{settings.getMemoryGib()} << 30,
          .file_bytes = std::uint64_t{256} << 20};
}

/// What the judge needs in order to find the device and Python. It runs no foreign code itself,
/// and still has no use for a model's key.
inline std::vector<std::string> judge_environment() {
  return inherited({"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES",
                    "CUDA_DEVICE_ORDER", "PYTHONPATH", "PYENV_ROOT", "PYENV_VERSION",
                    "NEURON_RT_VISIBLE_CORES", "NEURON_LOGICAL_NC_CONFIG", "HF_HOME",
                    "HF_HUB_CACHE"});
}

}  // namespace cultivar
