#include "fitness/build/toolchain.h"

#include "protocol/fields.h"
#include "support/error.h"
#include "support/installation.h"

namespace cultivar {

Toolchain cpu_toolchain(Device::Reader /*device*/, WorkerSettings::Reader settings) {
  const auto compiler = find_program(view(settings.getCxx()));
  if (!compiler) {
    throw PermanentlyUnavailable{
        "cannot find the C++ compiler '{}'; install g++, or name another with --set "
        "worker.cxx=PATH",
        settings.getCxx()};
  }
  return {.programs = {*compiler},
          .flags = {"-O3", "-march=native", "-std=c++20", "-fopenmp-simd", "-shared", "-fPIC",
                    "-fvisibility=hidden", "-pipe", "-w"},
          .link_flags = {"-Wl,--no-undefined"}};
}

}  // namespace cultivar
