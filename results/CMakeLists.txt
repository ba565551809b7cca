file(READ html/report.css style)
file(READ html/report.js script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/report.css html/report.js)
configure_file(html/assets.h.in ${CULTIVAR_GENERATED}/results/html/assets.h @ONLY)

cultivar_library(results COLD
  USES cultivar_population
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::sodium)
