add_library(loopback_server STATIC loopback_server.cpp)
target_compile_options(loopback_server PRIVATE -O0)
target_link_libraries(loopback_server PUBLIC cultivar_support PRIVATE nlohmann_json::nlohmann_json)

cultivar_test(models
  SOURCES concessions_test.cpp dialect_test.cpp exchange_test.cpp model_test.cpp openai_test.cpp
          programs_test.cpp tools_test.cpp
  USES cultivar_models loopback_server rapidcheck)
