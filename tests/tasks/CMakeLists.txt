cultivar_test(tasks
  USES cultivar_tasks loopback_server)
