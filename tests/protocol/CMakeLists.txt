cultivar_test(protocol SOURCES record_test.cpp transport_test.cpp)
