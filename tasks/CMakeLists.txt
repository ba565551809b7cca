cultivar_library(tasks
  EXCEPT ^templates/
  APART field.cpp
  USES cultivar_protocol cultivar_sandbox
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::yaml)

file(GLOB_RECURSE reader CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
foreach(file IN LISTS reader)
  configure_file(python/${file} ${CULTIVAR_LIBEXEC}/${file} COPYONLY)
endforeach()
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} templates/*/*.*)
foreach(file IN LISTS templates)
  configure_file(${file} ${CULTIVAR_LIBEXEC}/${file} COPYONLY)
endforeach()
configure_file(export/guard.h ${CULTIVAR_LIBEXEC}/export_guard.h COPYONLY)
