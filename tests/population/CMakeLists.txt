cultivar_test(population
  SOURCES assessment_test.cpp selection_test.cpp store_test.cpp torn_write_test.cpp
  USES cultivar_population)
