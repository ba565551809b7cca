cultivar_library(cli COLD
  EXCEPT ^main
  APART completion.cpp options.cpp
  USES cultivar_app
  PRIVATE CLI11::CLI11 PkgConfig::yaml nlohmann_json::nlohmann_json)
# They run once, and take long to optimise.
set_source_files_properties(completion.cpp options.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(cultivar main.cpp)
target_link_libraries(cultivar PRIVATE cultivar_cli)
set_target_properties(cultivar PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})
add_dependencies(cultivar cultivar-judge cultivar-runner)

foreach(shell bash zsh fish)
  configure_file(completion/cultivar.${shell} ${CULTIVAR_LIBEXEC}/completion/cultivar.${shell} COPYONLY)
endforeach()
