find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

# cultivar_test(NAME [ALSO FILE...] [USES ...]) defines the program NAME_test from the files under
# this folder.
function(cultivar_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ALSO;USES")
  cultivar_sources(sources ^loopback_server)
  add_executable(${name}_test ${sources} ${arg_ALSO})
  cultivar_compile_by_folder(${name}_test ${sources})
  # Optimising tests would cost more than running them.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} cultivar_protocol GTest::gmock_main)
  add_dependencies(${name}_test cultivar-warden)
  # Beside bin/, so that a test finds the judge and runner as the product does.
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests-bin)
  gtest_discover_tests(${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST)
endfunction()

foreach(folder support sandbox protocol tasks fitness mutators models population results broker cli
               neuron fuzz install)
  add_subdirectory(${folder})
endforeach()

add_test(NAME Chaos.FourteenFaultsLoseAndRepeatNothing
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/chaos/run.py --seed 1 --faults 14
          --cultivar $<TARGET_FILE:cultivar>)

function(cultivar_pytest name folder)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pytest.sh $<TARGET_FILE:cultivar> tests/${folder})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

cultivar_pytest(Compatibility.ReleasedInterfacesAndStoresStillWork compatibility)
cultivar_pytest(Monitoring.DashboardsAndAlertsFitARealSearch monitoring)
cultivar_pytest(Python.ModelsAreCapturedVerifiedAndApplied python)
cultivar_pytest(Guides.EveryCommandRuns guides)
