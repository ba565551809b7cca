cultivar_library(monitoring
  SOURCES metrics.cpp progress.cpp status_server.cpp
  USES cultivar_protocol PkgConfig::prometheus
  PRIVATE nlohmann_json::nlohmann_json CapnProto::kj-http)
