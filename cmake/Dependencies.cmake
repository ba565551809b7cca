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
    # The judge's own kernels. A driver that is older than the toolkit refuses its PTX, so each
    # major architecture gets machine code, and the PTX is only for cards that are newer still.
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
      OUTPUT_VARIABLE known_codes COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "sm_([89]|[1-9][0-9])0\n" majors "${known_codes}")
    list(TRANSFORM majors REPLACE "sm_([0-9]+)\n" "\\1-real")
    set(CMAKE_CUDA_ARCHITECTURES 75 ${majors} CACHE STRING "Architectures of the judge's kernels")
    enable_language(CUDA)
  endif()
endif()
message(STATUS "The cuda target: ${CULTIVAR_WITH_CUDA}")
