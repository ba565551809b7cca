add_executable(cultivar-bench evaluate.cpp)
target_link_libraries(cultivar-bench PRIVATE cultivar_fitness)
set_target_properties(cultivar-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})
add_dependencies(cultivar-bench cultivar-judge cultivar-runner)

add_executable(cultivar-replay search/replay.cpp)
target_link_libraries(cultivar-replay PRIVATE cultivar_mutators)
set_target_properties(cultivar-replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})

add_executable(cultivar-fleet search/fleet.cpp)
target_link_libraries(cultivar-fleet PRIVATE cultivar_tasks cppzmq)
set_target_properties(cultivar-fleet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})

add_subdirectory(search/simulation)

add_executable(cultivar-policy search/policy.cpp)
add_executable(cultivar-skill-choice search/skill_choice.cpp)
foreach(program cultivar-policy cultivar-skill-choice)
  target_link_libraries(${program} PRIVATE cultivar_simulation)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})
endforeach()
