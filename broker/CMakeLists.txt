cultivar_library(broker
  SOURCES admission.cpp asking.cpp bandit.cpp brakes.cpp breeder.cpp broker.cpp client.cpp core.cpp
          dispatcher.cpp errands.cpp fleet_metrics.cpp genomes.cpp harvest.cpp heritage.cpp
          job_meter.cpp journal.cpp kinship.cpp planner.cpp pools.cpp questions.cpp recall.cpp
          recovery.cpp referee.cpp roster.cpp search_metrics.cpp setbacks.cpp splicer.cpp sweep.cpp
          syllabus.cpp trials.cpp tuning_notes.cpp vitals.cpp
  USES cultivar_population cultivar_mutators cultivar_monitoring)
