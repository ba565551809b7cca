cultivar_test(population
  SOURCES selection_test.cpp store_test.cpp
  USES cultivar_population)
