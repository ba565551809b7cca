cultivar_library(workers
  SOURCES canary_watch.cpp desk.cpp equipment.cpp meter.cpp worker.cpp
  USES cultivar_fitness cultivar_mutators cultivar_models cultivar_monitoring)
