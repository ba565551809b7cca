cultivar_library(models
  SOURCES batch_replies.cpp chat.cpp endpoint.cpp exchange.cpp http.cpp messages.cpp model.cpp
          remote.cpp responses.cpp wire.cpp
  USES cultivar_protocol
  PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
