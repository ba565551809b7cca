cultivar_test(broker
  USES cultivar_broker)
