cultivar_library(models
  SOURCES agent_output.cpp batch_replies.cpp chat.cpp command.cpp endpoint.cpp exchange.cpp fim.cpp
          local.cpp messages.cpp model.cpp remote.cpp responses.cpp tool_calls.cpp wire.cpp
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json)
