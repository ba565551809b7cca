# What a worker links, and the judge's logic. None of it touches a device.
cultivar_library(fitness
  SOURCES evaluator.cpp judge_process.cpp python/interpreter.cpp
          build/blueprint.cpp build/builder.cpp build/cache.cpp build/diagnostics.cpp build/shim.cpp
          judge/audit.cpp judge/baselines.cpp judge/bench.cpp judge/case.cpp judge/clock_check.cpp
          judge/contest.cpp judge/discrete_inputs.cpp judge/drawn_shapes.cpp judge/examination.cpp
          judge/hard_inputs.cpp judge/input_kind.cpp judge/inspection.cpp judge/instruments.cpp
          judge/judge.cpp judge/launcher.cpp judge/layout.cpp judge/oracle.cpp judge/pattern.cpp
          judge/precision.cpp judge/readings.cpp judge/round.cpp judge/runner.cpp
          judge/scorecard.cpp judge/shared_core.cpp judge/streams.cpp judge/strides.cpp
          judge/survey.cpp judge/variations.cpp judge/visit.cpp judge/weakness.cpp judge/wobble.cpp
          cpu/accelerator.cpp cpu/ceilings.cpp cpu/toolchain.cpp cuda/toolchain.cpp
          neuron/accelerator.cpp neuron/compiler.cpp
  USES cultivar_tasks
  PRIVATE ${CMAKE_DL_LIBS})

add_executable(cultivar-judge judge/main.cpp)
target_link_libraries(cultivar-judge PRIVATE cultivar_fitness)
add_dependencies(cultivar-judge cultivar-warden)

# A library, so that Python runs the same timed call as a native kernel gets.
add_library(cultivar-runner-library SHARED
  runner/forking.cpp runner/hosted_program.cpp runner/native_program.cpp runner/serve.cpp
  runner/session.cpp cpu/stopwatch.cpp neuron/program.cpp neuron/stopwatch.cpp)
target_link_libraries(cultivar-runner-library PRIVATE cultivar_tasks ${CMAKE_DL_LIBS})
# Its copy of the CUDA runtime must not stand in for PyTorch's or a kernel's.
target_link_options(cultivar-runner-library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cultivar-runner-library PROPERTIES
  OUTPUT_NAME cultivar-runner LIBRARY_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC})

add_executable(cultivar-runner runner/main.cpp)
target_include_directories(cultivar-runner PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cultivar-runner PRIVATE cultivar-runner-library)

set_target_properties(cultivar-judge cultivar-runner PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_LIBEXEC})
file(GLOB_RECURSE adapter CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
foreach(file IN LISTS adapter)
  configure_file(python/${file} ${CULTIVAR_LIBEXEC}/${file} COPYONLY)
endforeach()
configure_file(cuda/overlap-nvcc.sh ${CULTIVAR_LIBEXEC}/overlap-nvcc.sh COPYONLY)

if(CULTIVAR_WITH_CUDA)
  get_target_property(cupti CUDA::cupti IMPORTED_LOCATION)
  cmake_path(GET cupti PARENT_PATH cupti_folder)
  target_sources(cultivar-judge PRIVATE
    cuda/accelerator.cpp cuda/ceilings.cpp cuda/copy.cu cuda/driver.cpp cuda/gate.cpp
    cuda/kernels.cu cuda/throttling.cpp)
  target_sources(cultivar-runner-library PRIVATE
    cuda/activity.cpp cuda/copy.cu cuda/driver.cpp cuda/shared_heap.cpp cuda/stopwatch.cpp)
  target_link_libraries(cultivar-runner-library PRIVATE CUDA::cupti)
  foreach(program cultivar-judge cultivar-runner-library)
    target_link_libraries(${program} PRIVATE CUDA::cudart_static)
    target_compile_definitions(${program} PRIVATE
      CULTIVAR_WITH_CUDA CULTIVAR_CUPTI_FOLDER="${cupti_folder}")
  endforeach()
endif()
