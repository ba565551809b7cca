# How every folder is compiled, and where the programs go.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation: programs find their helpers by relative path.
set(CULTIVAR_BIN ${PROJECT_BINARY_DIR}/bin)
set(CULTIVAR_LIBEXEC ${PROJECT_BINARY_DIR}/libexec/cultivar)
set(CULTIVAR_GENERATED ${PROJECT_BINARY_DIR}/generated)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cultivar)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  ${CCACHE})
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
add_link_options(LINKER:--as-needed)

# cultivar_library(NAME SOURCES ... [USES ...] [PRIVATE ...]) defines cultivar_NAME.
function(cultivar_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  add_library(cultivar_${name} STATIC ${arg_SOURCES})
  target_include_directories(cultivar_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(cultivar_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()
