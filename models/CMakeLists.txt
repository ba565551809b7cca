cultivar_library(models
  SOURCES agent_output.cpp answer.cpp batch_replies.cpp chat.cpp command.cpp concessions.cpp
          endpoint.cpp exchange.cpp fim.cpp local.cpp messages.cpp model.cpp prompt_cache.cpp
          remote.cpp responses.cpp tool_calls.cpp wire.cpp
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json)
