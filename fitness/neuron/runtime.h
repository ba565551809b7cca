#pragma once

#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "fitness/neuron/chip.h"
#include "support/error.h"
#include "support/files.h"

/// The Neuron Runtime's C interface, from nrt.h, nrt_experimental.h and nrt_sys_trace.h. It is
/// looked up when first used, so that no build needs it.
namespace cultivar::neuron {

/// An NRT_STATUS.
using Status = int;
constexpr Status kSuccess = 0;

/// An nrt_tensor_info_t.
struct TensorInfo {
  std::array<char, 256> name;
  int usage;  ///< Zero for an input.
  std::size_t size;
  int dtype;
  std::uint32_t* shape;
  std::uint32_t ndim;
};

/// The head of an nrt_tensor_info_array_t, which so many TensorInfo follow.
struct TensorInfoArray {
  std::uint64_t count;
};

/// An nrt_version_t.
struct Version {
  std::array<std::uint64_t, 4> numbers;
  std::array<char, 128> detail;
  std::array<char, 64> git_hash;
};

/// Throws PermanentlyUnavailable.
inline void* runtime_library() {
  static void* const library = [] {
    void* found = dlopen("libnrt.so.1", RTLD_NOW);
    return found != nullptr
               ? found
               : dlopen(fmt::format("{}/lib/libnrt.so.1", kInstallation).c_str(), RTLD_NOW);
  }();
  if (library != nullptr) return library;
  throw PermanentlyUnavailable{
      "no Neuron Runtime (libnrt.so.1) is in {}/lib or on LD_LIBRARY_PATH; use a Trainium host "
      "with aws-neuronx-runtime-lib, or --target cpu",
      kInstallation};
}

inline void* runtime_symbol(const char* name) {
  if (void* found = dlsym(runtime_library(), name)) return found;
  throw PermanentlyUnavailable{"this Neuron Runtime has no {}; upgrade aws-neuronx-runtime-lib",
                               name};
}

inline fs::path runtime_folder() {
  Dl_info place{};
  dladdr(runtime_symbol("nrt_init"), &place);
  return fs::absolute(place.dli_fname).parent_path();
}

/// Calls a function whose parameters have exactly these types. Every handle is a `void*`.
template <typename Result = Status, typename... Parameters>
Result call(const char* name, Parameters... arguments) {
  return reinterpret_cast<Result (*)(Parameters...)>(runtime_symbol(name))(arguments...);
}

/// The same, for one whose failure is no kernel's fault. Throws Unavailable.
template <typename... Parameters>
void require(const char* name, Parameters... arguments) {
  if (const Status status = call(name, arguments...); status != kSuccess) {
    throw Unavailable{
        "the Neuron Runtime's {} failed with status {}; check the device with "
        "neuron-ls, and the driver's log with dmesg",
        name, status};
  }
}

}  // namespace cultivar::neuron
