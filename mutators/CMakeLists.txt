cultivar_library(mutators
  SOURCES annotations.cpp briefing.cpp edits.cpp expression.cpp feedback.cpp identity.cpp knobs.cpp
          markdown.cpp outline.cpp prompt.cpp regions.cpp reply.cpp splice.cpp surrogate.cpp
          task_text.cpp tokens.cpp tuner.cpp
  USES cultivar_protocol
  PRIVATE cultivar_tasks)
