cultivar_library(tasks
  SOURCES identifiers.cpp language.cpp objective.cpp signature.cpp workload.cpp
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::yaml)
