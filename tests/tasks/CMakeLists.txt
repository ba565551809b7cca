cultivar_test(tasks
  SOURCES benchmark_test.cpp boards_test.cpp folder_test.cpp problem_test.cpp ranges_test.cpp
          signature_test.cpp values_test.cpp
  USES cultivar_tasks loopback_server)
