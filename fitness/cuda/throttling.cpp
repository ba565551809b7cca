#include "fitness/cuda/throttling.h"

#include <dlfcn.h>

#include "fitness/cuda/driver.h"

namespace cultivar::cuda {
namespace {

/// NVML comes with the driver, and each of its functions returns zero for success.
template <typename... Arguments>
bool ask_nvml(const char* name, Arguments... arguments) {
  static void* const nvml = dlopen((driver_folder() / "libnvidia-ml.so.1").c_str(), RTLD_NOW);
  void* function = nvml == nullptr ? nullptr : dlsym(nvml, name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

}  // namespace

std::uint64_t clock_reasons(const std::string& uuid) {
  static const bool started = ask_nvml("nvmlInit_v2");
  void* device = nullptr;
  unsigned long long reasons = 0;
  if (started && ask_nvml("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device)) {
    ask_nvml("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons);
  }
  return reasons;
}

}  // namespace cultivar::cuda
