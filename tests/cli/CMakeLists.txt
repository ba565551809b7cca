# These drive the real programs, and so cover workers/, monitoring/ and results/ too.
cultivar_test(cli
  SOURCES budget_test.cpp check_test.cpp cluster_test.cpp export_test.cpp guidance_test.cpp
          host_test.cpp large_reply_test.cpp misbehaviour_test.cpp mishap_test.cpp privacy_test.cpp
          product.cpp rules_test.cpp run_test.cpp submit_test.cpp terminal_test.cpp
  USES cultivar_population loopback_server CURL::libcurl nlohmann_json::nlohmann_json PkgConfig::seccomp)
add_dependencies(cli_test cultivar)
