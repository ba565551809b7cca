cultivar_test(mutators
  SOURCES knobs_test.cpp prompt_test.cpp reply_test.cpp tuner_test.cpp
  USES cultivar_mutators cultivar_tasks rapidcheck)
