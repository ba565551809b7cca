# These drive the real programs, and so cover workers/, monitoring/ and results/ too.
cultivar_test(cli
  USES cultivar_population loopback_server CURL::libcurl nlohmann_json::nlohmann_json PkgConfig::seccomp)
add_dependencies(cli_test cultivar)
