# The quick ones. scripts/test-install.sh runs the rest.
function(install_test name script)
  add_test(NAME Install.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(Install.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

install_test(MovedPrefixRunsASearch prefix.sh)
install_test(BundleRunsASearchWithOnlyACompiler bundle.sh)
install_test(DebHoldsEverythingAndNeedsNoGpu deb-contents.sh)
