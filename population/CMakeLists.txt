cultivar_library(population
  SOURCES conclusion.cpp population.cpp private_redis.cpp redis.cpp search.cpp selection.cpp
          store.cpp summary.cpp
  USES cultivar_tasks
  PRIVATE PkgConfig::hiredis)
