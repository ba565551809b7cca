cultivar_library(models COLD
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json)
