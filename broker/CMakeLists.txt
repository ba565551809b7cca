cultivar_library(broker
  SOURCES admission.cpp bandit.cpp breeder.cpp broker.cpp client.cpp core.cpp dispatcher.cpp
          errands.cpp genomes.cpp harvest.cpp heritage.cpp journal.cpp kinship.cpp planner.cpp
          pools.cpp questions.cpp recall.cpp recovery.cpp referee.cpp roster.cpp setbacks.cpp
          splicer.cpp sweep.cpp syllabus.cpp trials.cpp tuning_notes.cpp vitals.cpp
  USES cultivar_population cultivar_mutators)
