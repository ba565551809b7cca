cultivar_library(workers
  SOURCES desk.cpp equipment.cpp worker.cpp
  USES cultivar_fitness cultivar_mutators cultivar_models)
