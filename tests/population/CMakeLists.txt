cultivar_test(population
  SOURCES assessment_test.cpp selection_test.cpp store_test.cpp
  USES cultivar_population)
