cultivar_library(models
  SOURCES batch_replies.cpp chat.cpp endpoint.cpp exchange.cpp http.cpp model.cpp openai.cpp
  USES cultivar_protocol
  PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
