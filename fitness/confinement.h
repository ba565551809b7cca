#pragma once

#include <string>
#include <vector>

#include "protocol/fields.h"
#include "protocol/settings.capnp.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {

/// Of a setting such as `worker.readable`.
inline std::vector<fs::path> folders_in(capnp::Text::Reader list) {
  std::vector<fs::path> folders;
  for (const std::string_view folder : split(view(list), ':')) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder).lexically_normal());
  }
  return folders;
}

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
                    "NEURON_RT_VISIBLE_CORES", "NEURON_LOGICAL_NC_CONFIG"});
}

}  // namespace cultivar
