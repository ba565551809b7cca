cultivar_library(results
  SOURCES plain_text.cpp reports.cpp table.cpp
  USES cultivar_population)
