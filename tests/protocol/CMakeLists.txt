cultivar_test(protocol)
