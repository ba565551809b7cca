cultivar_library(population
  USES cultivar_tasks
  PRIVATE PkgConfig::hiredis)
