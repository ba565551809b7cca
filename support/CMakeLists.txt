cultivar_library(support
  APART hash.cpp http.cpp installation.cpp url.cpp
  USES fmt::fmt Threads::Threads
  PRIVATE CURL::libcurl PkgConfig::sodium)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS CULTIVAR_VERSION="${PROJECT_VERSION}")
