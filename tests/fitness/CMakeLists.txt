cultivar_test(fitness
  SOURCES audit_test.cpp cheat_test.cpp clock_test.cpp discrete_inputs_test.cpp
          drawn_shapes_test.cpp element_test.cpp export_test.cpp feedback_test.cpp gpu_test.cpp
          leaderboard_test.cpp memory_test.cpp python_kernel_test.cpp python_reference_test.cpp
          rig.cpp sandbox_test.cpp varied_inputs_test.cpp verdict_test.cpp
  USES cultivar_fitness cultivar_mutators)
add_dependencies(fitness_test cultivar-judge cultivar-runner)
target_link_libraries(fitness_test PRIVATE loopback_server PkgConfig::seccomp)
