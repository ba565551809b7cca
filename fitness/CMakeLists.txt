# What a worker links, and the judge's logic. None of it touches a device.
cultivar_library(fitness
  EXCEPT ^runner/ /main /stopwatch ^neuron/program ^cuda/
  USES cultivar_tasks
  PRIVATE ${CMAKE_DL_LIBS})
target_sources(cultivar_fitness PRIVATE cuda/toolchain.cpp)

add_executable(cultivar-judge judge/main.cpp)
target_link_libraries(cultivar-judge PRIVATE cultivar_fitness)
add_dependencies(cultivar-judge cultivar-warden)

# A library, so that Python runs the same timed call as a native kernel gets.
set(runner runner/forking.cpp runner/hosted_program.cpp runner/native_program.cpp runner/serve.cpp
           runner/session.cpp)
add_library(cultivar-runner-library SHARED
  ${runner} cpu/stopwatch.cpp neuron/program.cpp neuron/stopwatch.cpp)
cultivar_compile_by_folder(cultivar-runner-library ${runner})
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
foreach(script overlap-nvcc.sh sample-lines.sh)
  configure_file(cuda/${script} ${CULTIVAR_LIBEXEC}/${script} COPYONLY)
endforeach()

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
