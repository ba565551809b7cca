cultivar_test(population
  USES cultivar_population)
