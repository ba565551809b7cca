cultivar_library(cli
  SOURCES agent_tools.cpp authoring.cpp check.cpp checkup.cpp cluster.cpp completion.cpp config.cpp
          control.cpp dataset.cpp device_classes.cpp doctor.cpp export.cpp host_checks.cpp mcp.cpp
          options.cpp reading.cpp report.cpp run.cpp service.cpp skills.cpp snapshot.cpp steer.cpp
          watch.cpp wiring.cpp
  USES cultivar_broker cultivar_workers cultivar_monitoring cultivar_results
  PRIVATE CLI11::CLI11 PkgConfig::yaml nlohmann_json::nlohmann_json)
# They run once, and take long to optimise.
set_source_files_properties(completion.cpp options.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(cultivar main.cpp)
target_link_libraries(cultivar PRIVATE cultivar_cli)
set_target_properties(cultivar PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})
add_dependencies(cultivar cultivar-judge cultivar-runner)

foreach(shell bash zsh fish)
  configure_file(completion/cultivar.${shell} ${CULTIVAR_LIBEXEC}/completion/cultivar.${shell} COPYONLY)
endforeach()
