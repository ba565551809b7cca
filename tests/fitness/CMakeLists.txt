cultivar_test(fitness
  SOURCES element_test.cpp gpu_test.cpp python_reference_test.cpp rig.cpp sandbox_test.cpp
          verdict_test.cpp
  USES cultivar_fitness)
add_dependencies(fitness_test cultivar-judge cultivar-runner)
target_link_libraries(fitness_test PRIVATE loopback_server)
