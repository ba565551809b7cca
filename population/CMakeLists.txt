cultivar_library(population
  SOURCES assessment.cpp attempts.cpp conclusion.cpp measurements.cpp population.cpp
          private_redis.cpp redis.cpp revision.cpp search.cpp selection.cpp steering.cpp store.cpp
          strategies.cpp summary.cpp
  USES cultivar_tasks
  PRIVATE PkgConfig::hiredis)
