#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/evaluate.capnp.h"
#include "protocol/task.capnp.h"

/// The libraries that a CUDA kernel gets by including their headers.
namespace cultivar {

struct CudaLibrary {
  std::string_view name;
  std::string_view header;
  std::string_view headers;  ///< A regular expression for all that belong to it.
  std::string_view link;     ///< What follows -l. Empty if it is all headers.
  std::string_view flag;     ///< One that it needs, if any.
  std::string_view version_header;
  std::string_view version_macros;  ///< What their names start with, before MAJOR and MINOR.
};

inline constexpr std::array<CudaLibrary, 5> kCudaLibraries{{
    {"cuBLAS", "cublas_v2.h", R"(cublas(_v2|_api)?\.h)", "cublas", "", "cublas_api.h",
     "CUBLAS_VER_"},
    {"cuBLASLt", "cublasLt.h", R"(cublasLt\.h)", "cublasLt", "", "cublas_api.h", "CUBLAS_VER_"},
    {"cuDNN", "cudnn.h", R"(cudnn\w*\.h)", "cudnn", "", "cudnn_version.h", "CUDNN_"},
    {"cuFFT", "cufft.h", R"(cufft(Xt)?\.h)", "cufft", "", "cufft.h", "CUFFT_VER_"},
    {"CUTLASS and CuTe", "cutlass/cutlass.h", "(cutlass|cute)/.*", "", "--expt-relaxed-constexpr",
     "cutlass/version.h", "CUTLASS_"},
}};

/// The task's, the kernel's own, and those that its includes call for where the policy allows.
std::vector<std::string> libraries_of(Task::Reader task, Kernel::Reader kernel);
std::vector<std::string> flags_of(Task::Reader task, Kernel::Reader kernel);

/// PyTorch turns CUDA's operators on 16-bit floats off for its extensions. These turn them on.
std::vector<std::string> half_operator_flags();

/// Empty if the device's worker does not have it.
std::string_view version_of(Device::Reader device, std::string_view software);

/// Those that this device's worker has, unless the task's policy allows none.
std::vector<CudaLibrary> offered_libraries(Task::Reader task, Device::Reader device);

/// What each #include line of a source names.
std::vector<std::string> headers_named_in(std::string_view source);

}  // namespace cultivar
