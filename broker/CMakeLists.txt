cultivar_library(broker
  SOURCES admission.cpp breeder.cpp broker.cpp client.cpp core.cpp genomes.cpp journal.cpp
          planner.cpp questions.cpp referee.cpp roster.cpp splicer.cpp strategies.cpp sweep.cpp
  USES cultivar_population cultivar_mutators)
