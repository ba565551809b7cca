cultivar_test(broker
  SOURCES leases_test.cpp search_test.cpp simulation.cpp
  USES cultivar_broker)
