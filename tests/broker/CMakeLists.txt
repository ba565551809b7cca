cultivar_test(broker
  SOURCES brakes_test.cpp budgets_test.cpp
          cost_test.cpp fleet_test.cpp leases_test.cpp learning_test.cpp metrics_test.cpp
          search_test.cpp simulation.cpp spending_test.cpp splicing_test.cpp steering_test.cpp
          turbulence_test.cpp
  USES cultivar_broker)
