cultivar_library(mutators
  USES cultivar_protocol
  PRIVATE cultivar_tasks PkgConfig::yaml)

file(GLOB_RECURSE skills CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/skills/library
     skills/library/*.md)
foreach(file IN LISTS skills)
  configure_file(skills/library/${file} ${CULTIVAR_LIBEXEC}/skills/${file} COPYONLY)
endforeach()
