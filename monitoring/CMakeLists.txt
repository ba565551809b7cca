cultivar_library(monitoring
  USES cultivar_protocol PkgConfig::prometheus
  PRIVATE nlohmann_json::nlohmann_json CapnProto::kj-http)
