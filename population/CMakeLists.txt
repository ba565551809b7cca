cultivar_library(population
  USES cultivar_tasks cultivar_mutators
  PRIVATE PkgConfig::hiredis)
