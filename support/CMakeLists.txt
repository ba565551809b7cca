cultivar_library(support
  SOURCES annotations.cpp diff.cpp duel.cpp enclosure.cpp eviction.cpp files.cpp hash.cpp http.cpp
          installation.cpp interrupt.cpp libraries.cpp log.cpp nursery.cpp passing.cpp
          private_folder.cpp process.cpp python.cpp sandbox.cpp statistics.cpp terminal.cpp text.cpp
          tokens.cpp warden/census.cpp warden/filter.cpp warden/landlock.cpp warden/policy.cpp
          warden/request.cpp warden/usher.cpp warden/warden.cpp
  USES fmt::fmt Threads::Threads
  PRIVATE CURL::libcurl PkgConfig::seccomp PkgConfig::sodium)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS CULTIVAR_VERSION="${PROJECT_VERSION}")

set(runner_libraries $<TARGET_FILE_DIR:fmt::fmt> $<TARGET_FILE_DIR:CapnProto::capnp> ${seccomp_LIBDIR})
if(CULTIVAR_WITH_CUDA)
  list(APPEND runner_libraries $<TARGET_FILE_DIR:CUDA::cupti>)
endif()
list(JOIN runner_libraries : runner_libraries)
set_source_files_properties(libraries.cpp PROPERTIES
  COMPILE_DEFINITIONS CULTIVAR_LIBRARY_FOLDERS="${runner_libraries}")

add_executable(cultivar-warden warden/main.cpp)
target_link_libraries(cultivar-warden PRIVATE cultivar_support)
set_target_properties(cultivar-warden PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC})
