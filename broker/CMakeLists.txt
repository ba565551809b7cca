cultivar_library(broker
  SOURCES admission.cpp bandit.cpp breeder.cpp broker.cpp client.cpp core.cpp errands.cpp genomes.cpp
          harvest.cpp heritage.cpp journal.cpp planner.cpp pools.cpp questions.cpp recall.cpp
          referee.cpp roster.cpp splicer.cpp sweep.cpp syllabus.cpp
  USES cultivar_population cultivar_mutators)
