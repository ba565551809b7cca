# What a worker links, and the judge's logic. None of it touches a device.
cultivar_library(fitness
  SOURCES evaluator.cpp judge_process.cpp
          build/builder.cpp build/cache.cpp build/shim.cpp
          judge/bench.cpp judge/contest.cpp judge/inspection.cpp judge/judge.cpp judge/layout.cpp
          judge/oracle.cpp judge/runner.cpp judge/runner_setup.cpp
          cpu/accelerator.cpp cpu/toolchain.cpp cuda/toolchain.cpp
  USES cultivar_tasks)

add_executable(cultivar-judge judge/main.cpp)
target_link_libraries(cultivar-judge PRIVATE cultivar_fitness)

# A library, so that Python runs the same timed call as a native kernel gets.
add_library(cultivar-runner-library SHARED
  runner/serve.cpp runner/hosted_program.cpp runner/native_program.cpp cpu/stopwatch.cpp)
target_link_libraries(cultivar-runner-library PRIVATE cultivar_protocol ${CMAKE_DL_LIBS})
# Its copy of the CUDA runtime must not stand in for PyTorch's or a kernel's.
target_link_options(cultivar-runner-library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cultivar-runner-library PROPERTIES
  OUTPUT_NAME cultivar-runner LIBRARY_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC})

add_executable(cultivar-runner runner/main.cpp)
target_include_directories(cultivar-runner PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cultivar-runner PRIVATE cultivar-runner-library)

set_target_properties(cultivar-judge cultivar-runner PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC} BUILD_RPATH_USE_ORIGIN ON)
configure_file(runner/reference.py ${CULTIVAR_LIBEXEC}/reference.py COPYONLY)

if(CULTIVAR_WITH_CUDA)
  get_target_property(cupti CUDA::cupti IMPORTED_LOCATION)
  cmake_path(GET cupti PARENT_PATH cupti_folder)
  target_sources(cultivar-judge PRIVATE cuda/accelerator.cpp cuda/driver.cpp cuda/kernels.cu)
  target_sources(cultivar-runner-library PRIVATE cuda/stopwatch.cpp cuda/driver.cpp)
  target_link_libraries(cultivar-runner-library PRIVATE CUDA::cupti)
  foreach(program cultivar-judge cultivar-runner-library)
    target_link_libraries(${program} PRIVATE CUDA::cudart_static)
    target_compile_definitions(${program} PRIVATE
      CULTIVAR_WITH_CUDA CULTIVAR_CUPTI_FOLDER="${cupti_folder}")
  endforeach()
endif()
