# Everything comes from the system; scripts/common.sh and environment.yml name the packages.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CapnProto CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(CURL REQUIRED)
find_package(cppzmq CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

# Without this, fmt 12.2's <fmt/core.h> leaves out fmt::format.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(fmt::fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

# conda-forge's libraries may need a newer C++ runtime than its compiler links with. The one that is
# loaded, the environment's, is new enough.
if(DEFINED ENV{CONDA_PREFIX})
  add_link_options(LINKER:--allow-shlib-undefined)
endif()

set(CULTIVAR_WITH_CUDA OFF)
if(CULTIVAR_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND AND TARGET CUDA::cupti)
    set(CULTIVAR_WITH_CUDA ON)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    # The judge's own kernels: machine code for Hopper, and PTX that any other card compiles once.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real CACHE STRING "Architectures of the judge's kernels")
    enable_language(CUDA)
  endif()
endif()
message(STATUS "The cuda target: ${CULTIVAR_WITH_CUDA}")
