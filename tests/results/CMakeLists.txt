cultivar_test(results
  ALSO ../broker/simulation.cpp
  USES cultivar_results cultivar_simulation)

add_test(NAME Report.RealSearchesInChromium
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in-browser.sh $<TARGET_FILE:cultivar>)
set_tests_properties(Report.RealSearchesInChromium PROPERTIES SKIP_RETURN_CODE 77)
