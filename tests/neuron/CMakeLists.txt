cultivar_test(neuron
  ALSO ../cli/product.cpp
  USES cultivar_fitness cultivar_mutators nlohmann_json::nlohmann_json)
add_dependencies(neuron_test cultivar neuron_stand_in)

# Under a name that no judge looks for. A test copies it to where one does.
add_library(neuron_stand_in SHARED libnrt.c)
target_compile_options(neuron_stand_in PRIVATE -O2 -Wall -Wextra)
target_link_libraries(neuron_stand_in PRIVATE m ${CMAKE_DL_LIBS})
set_target_properties(neuron_stand_in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests-bin)
