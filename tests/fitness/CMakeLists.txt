cultivar_test(fitness
  USES cultivar_fitness cultivar_mutators)
add_dependencies(fitness_test cultivar-judge cultivar-runner)
target_link_libraries(fitness_test PRIVATE loopback_server PkgConfig::seccomp)
