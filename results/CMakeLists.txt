file(READ html/report.css style)
file(READ html/report.js script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/report.css html/report.js)
configure_file(html/assets.cpp.in ${CULTIVAR_GENERATED}/results/html/assets.cpp @ONLY)

cultivar_library(results
  SOURCES assessment_text.cpp attempts.cpp attempts_text.cpp dataset.cpp evidence.cpp
          overview_text.cpp plain_text.cpp reports.cpp reward.cpp suite.cpp table.cpp
          html/answer.cpp html/axis.cpp html/chart.cpp html/conclusions.cpp html/cost.cpp
          html/failures.cpp html/history.cpp html/lineage.cpp html/listing.cpp html/markup.cpp
          html/overview.cpp html/page.cpp html/timeline.cpp html/trust.cpp html/verdict.cpp
          html/widgets.cpp html/wording.cpp html/workloads.cpp
          ${CULTIVAR_GENERATED}/results/html/assets.cpp
  USES cultivar_population
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::sodium)
