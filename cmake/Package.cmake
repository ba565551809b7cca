# The .deb, for the release of Debian or Ubuntu that builds it. scripts/deb.sh makes one.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME cultivar)
set(CPACK_PACKAGE_CONTACT Cultivar)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "evolutionary search for fast accelerator kernels")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Given a reference and the shapes that matter, Cultivar returns the fastest\nCUDA, Triton or C++ kernel that it could prove correct.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# The programs that a search starts. dpkg-shlibdeps adds the libraries.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap, ca-certificates, g++, patch, redis-server")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# Installing by component leaves alone the install_manifest.txt that uninstalling reads.
set(CPACK_COMPONENTS_ALL cultivar)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)

include(CPack)
