cmake_minimum_required(VERSION 3.25)
# Cap'n Proto's package configuration needs C.
project(Cultivar VERSION 0.1.0 LANGUAGES C CXX)

option(CULTIVAR_CUDA "Build the cuda target where the CUDA Toolkit is found" ON)
option(CULTIVAR_UNITY "Compile the files of each folder as one" ON)
option(CULTIVAR_TESTS "Build the tests" OFF)

include(GNUInstallDirs)
include(cmake/Conventions.cmake)
include(cmake/Dependencies.cmake)

foreach(folder support sandbox protocol tasks fitness mutators models population monitoring results
               search broker workers app cli)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(CULTIVAR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
