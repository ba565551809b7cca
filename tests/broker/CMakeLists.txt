cultivar_test(broker
  USES cultivar_simulation)
