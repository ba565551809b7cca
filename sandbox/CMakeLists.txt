cultivar_library(sandbox
  EXCEPT /main
  APART libraries.cpp
  USES cultivar_support
  PRIVATE PkgConfig::seccomp)

set(runner_libraries $<TARGET_FILE_DIR:fmt::fmt> $<TARGET_FILE_DIR:CapnProto::capnp> ${seccomp_LIBDIR})
if(CULTIVAR_WITH_CUDA)
  list(APPEND runner_libraries $<TARGET_FILE_DIR:CUDA::cupti>)
endif()
list(JOIN runner_libraries : runner_libraries)
set_source_files_properties(libraries.cpp PROPERTIES
  COMPILE_DEFINITIONS CULTIVAR_LIBRARY_FOLDERS="${runner_libraries}")

add_executable(cultivar-warden warden/main.cpp)
target_link_libraries(cultivar-warden PRIVATE cultivar_sandbox)
set_target_properties(cultivar-warden PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC})
