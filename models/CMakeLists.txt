cultivar_library(models
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json)
