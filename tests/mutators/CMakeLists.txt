cultivar_test(mutators
  USES cultivar_mutators cultivar_tasks rapidcheck)
