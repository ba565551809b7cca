cultivar_library(mutators
  SOURCES briefing.cpp edits.cpp expression.cpp feedback.cpp
          gaussian_process.cpp identity.cpp infill.cpp instructions.cpp knobs.cpp markdown.cpp nki_text.cpp
          outline.cpp overhaul.cpp passages.cpp prompt.cpp regions.cpp reply.cpp shared_source.cpp
          skills/choice.cpp skills/file.cpp skills/folders.cpp skills/lesson.cpp splice.cpp
          surrogate.cpp task_text.cpp tools.cpp tuner.cpp
  USES cultivar_protocol
  PRIVATE cultivar_tasks PkgConfig::yaml)

file(GLOB_RECURSE skills CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/skills/library
     skills/library/*.md)
foreach(file IN LISTS skills)
  configure_file(skills/library/${file} ${CULTIVAR_LIBEXEC}/skills/${file} COPYONLY)
endforeach()
