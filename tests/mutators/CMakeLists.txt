cultivar_test(mutators
  SOURCES infill_test.cpp knobs_test.cpp prompt_test.cpp reply_test.cpp skills_test.cpp
          splice_test.cpp tuner_test.cpp
  USES cultivar_mutators cultivar_tasks rapidcheck)
