cultivar_test(support)
