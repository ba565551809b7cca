add_library(loopback_server STATIC loopback_server.cpp)
target_compile_options(loopback_server PRIVATE -O0)
target_link_libraries(loopback_server PUBLIC cultivar_support PRIVATE nlohmann_json::nlohmann_json)

cultivar_test(models
  USES cultivar_models loopback_server rapidcheck)
