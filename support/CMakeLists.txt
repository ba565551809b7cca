cultivar_library(support
  SOURCES diff.cpp duel.cpp files.cpp hash.cpp http.cpp installation.cpp interrupt.cpp log.cpp
          nursery.cpp passing.cpp process.cpp python.cpp sandbox.cpp statistics.cpp text.cpp
  USES fmt::fmt Threads::Threads
  PRIVATE CURL::libcurl PkgConfig::seccomp PkgConfig::sodium)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS CULTIVAR_VERSION="${PROJECT_VERSION}")
