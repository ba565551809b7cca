cultivar_library(monitoring
  SOURCES metrics.cpp progress.cpp status_server.cpp
  USES cultivar_protocol
  PRIVATE PkgConfig::prometheus CapnProto::kj-http)
