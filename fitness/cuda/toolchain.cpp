#include "fitness/build/toolchain.h"

#include "protocol/fields.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

Toolchain cuda_toolchain(Device::Reader device, WorkerSettings::Reader settings) {
  auto nvcc = find_program(view(settings.getNvcc()));
  if (!nvcc && settings.getNvcc() == "nvcc") nvcc = find_program("/usr/local/cuda/bin/nvcc");
  if (!nvcc) {
    throw PermanentlyUnavailable{
        "cannot find the CUDA compiler '{}'; install the CUDA Toolkit, or name its compiler with "
        "--set worker.nvcc=PATH",
        settings.getNvcc()};
  }
  const fs::path host = cpu_toolchain(device, settings).programs[0];
  // -arch=sm_90a would also build plain compute_90 code, which refuses wgmma.
  const std::string code = str(device.getArchitecture());
  const std::string gencode =
      fmt::format("-gencode=arch={},code={}", replace_all(code, "sm_", "compute_"), code);
  // nvcc looks for the rest of its toolkit beside the path that it was called by.
  return {
      .programs = {fs::canonical(*nvcc), host},
      .launcher = helper_path("overlap-nvcc.sh"),
      .flags = {"-O3", "-std=c++20", gencode, "-ccbin", host, "-shared", "--no-device-link",
                "-lineinfo", "-Xptxas=-v", "-Xcompiler=-fPIC,-fvisibility=hidden", "-w"},
      // nvcc puts <cmath> in every file, and its special functions bring much else.
      .lean_flags = {"-D_GLIBCXX_BITS_SPECFUN_H"},
      .link_flags = {"-Xlinker=--no-undefined,--as-needed", "-lcuda"},
      .stream_type = "cudaStream_t",
      .launch_error = "cudaPeekAtLastError() ? cudaGetErrorString(cudaGetLastError()) : nullptr"};
}

}  // namespace cultivar
