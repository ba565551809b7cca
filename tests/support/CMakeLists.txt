cultivar_test(support
  SOURCES process_test.cpp sandbox_test.cpp statistics_test.cpp text_test.cpp
  USES PkgConfig::seccomp)
