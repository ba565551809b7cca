cultivar_test(broker
  SOURCES cost_test.cpp leases_test.cpp search_test.cpp simulation.cpp
  USES cultivar_broker)
