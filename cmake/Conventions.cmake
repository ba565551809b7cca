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
                                  CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
                                  ${CCACHE})
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
# hiredis asks for this, and a precompiled header needs all its users to agree.
add_compile_definitions(_FILE_OFFSET_BITS=64)
add_link_options(LINKER:--as-needed)

# Most of a file's time to compile goes on its headers, so each folder's files are compiled as one.
# Their private names must therefore differ.
function(cultivar_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CULTIVAR_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Sets `result` to the .cpp files under this folder, less those that match one of the patterns.
function(cultivar_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(pattern IN LISTS ARGN)
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# cultivar_library(NAME [COLD] [EXCEPT PATTERN...] [APART FILE...] [GENERATED FILE...] [USES ...]
# [PRIVATE ...]) defines cultivar_NAME from the files under this folder. Those that are APART are
# compiled alone, so that a small program can link one without its neighbours, or them without it.
# A COLD library is not on the path of a screen or its result, so it is optimised less.
function(cultivar_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "" "EXCEPT;APART;GENERATED;USES;PRIVATE")
  cultivar_sources(sources ${arg_EXCEPT})
  add_library(cultivar_${name} STATIC ${sources} ${arg_GENERATED})
  list(REMOVE_ITEM sources ${arg_APART} "")
  cultivar_compile_by_folder(cultivar_${name} ${sources})
  target_include_directories(cultivar_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(cultivar_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  target_compile_options(cultivar_${name} PRIVATE $<$<AND:$<BOOL:${arg_COLD}>,$<CONFIG:Release>>:-O1>)
  if(TARGET cultivar_protocol AND NOT name STREQUAL protocol)
    target_precompile_headers(cultivar_${name} REUSE_FROM cultivar_protocol)
  endif()
endfunction()
