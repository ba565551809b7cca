# What an installation holds. The .deb and the bundle are both made from these rules.

set(runnable OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Fixed, since the programs find each other by these relative paths.
set(helpers libexec/cultivar)
install(TARGETS cultivar DESTINATION bin)
install(TARGETS cultivar-judge cultivar-runner cultivar-runner-library cultivar-warden
  DESTINATION ${helpers})
install(DIRECTORY ${CULTIVAR_LIBEXEC}/ DESTINATION ${helpers} FILES_MATCHING
  PATTERN *.py
  PATTERN *.md
  PATTERN export_guard.h
  REGEX "/(completion|templates/[a-z]+)/[^/]+$"
  PATTERN *.sh PERMISSIONS ${runnable}
  PATTERN __pycache__ EXCLUDE)

# Libraries outside the system's folders, such as a conda environment's, are found where they were.
# Linking with the final search path spares the build tree CMake's padding, whose empty entries
# the loader would take for the working folder.
set_target_properties(cultivar cultivar-judge cultivar-runner cultivar-runner-library cultivar-warden
  PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(cultivar-runner cultivar-runner-library PROPERTIES INSTALL_RPATH $ORIGIN)

# The runner needs CUPTI to load at all, so a copy lets a host with no toolkit search on its CPU.
# The CUDA runtime is linked statically, and the driver and cuBLAS are opened only when used.
if(CULTIVAR_WITH_CUDA)
  get_target_property(cupti CUDA::cupti IMPORTED_LOCATION)
  file(REAL_PATH ${cupti} cupti)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${cupti} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
  install(FILES ${cupti} DESTINATION ${helpers} RENAME ${CMAKE_MATCH_1})

  find_file(CULTIVAR_CUDA_LICENCE NAMES EULA.txt copyright
    PATHS ${CUDAToolkit_BIN_DIR}/.. /usr/share/doc/libcupti-dev NO_DEFAULT_PATH
    DOC "NVIDIA's licence, which is installed beside CUPTI")
  if(CULTIVAR_CUDA_LICENCE)
    file(REAL_PATH ${CULTIVAR_CUDA_LICENCE} licence)
    install(FILES ${licence} DESTINATION ${helpers} RENAME NVIDIA-LICENCE.txt)
  endif()
endif()

install(FILES cli/completion/cultivar.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME cultivar)
install(FILES cli/completion/cultivar.zsh
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _cultivar)
install(FILES cli/completion/cultivar.fish
  DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

set(shared ${CMAKE_INSTALL_DATADIR}/cultivar)
# An installation's README leaves out the part that needs a checkout.
file(READ README.md readme)
string(REGEX REPLACE "<!-- checkout -->.*<!-- /checkout -->\n\n" "" readme "${readme}")
file(WRITE ${PROJECT_BINARY_DIR}/README.md "${readme}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS README.md)
install(FILES ${PROJECT_BINARY_DIR}/README.md CHANGELOG.md LICENSE DESTINATION ${shared})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cultivar RENAME copyright)
install(DIRECTORY docs examples deploy DESTINATION ${shared}
  PATTERN *.sh PERMISSIONS ${runnable}
  # What using the checkout leaves in it.
  REGEX "/(secrets|\\.env|cultivar-run|__pycache__)$" EXCLUDE)
