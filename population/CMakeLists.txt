cultivar_library(population
  SOURCES append_only_file.cpp assessment.cpp attempts.cpp conclusion.cpp measurements.cpp
          population.cpp private_redis.cpp redis.cpp revision.cpp search.cpp selection.cpp
          steering.cpp store.cpp store_files.cpp strategies.cpp summary.cpp
  USES cultivar_tasks
  PRIVATE PkgConfig::hiredis)
