cultivar_library(simulation COLD USES cultivar_broker)
