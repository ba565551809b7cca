cultivar_library(results
  SOURCES attempts.cpp attempts_text.cpp dataset.cpp evidence.cpp overview_text.cpp plain_text.cpp
          reports.cpp reward.cpp suite.cpp table.cpp
  USES cultivar_population
  PRIVATE nlohmann_json::nlohmann_json)
