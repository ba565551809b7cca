cultivar_library(monitoring
  SOURCES metrics.cpp progress.cpp
  USES cultivar_protocol
  PRIVATE PkgConfig::prometheus)
