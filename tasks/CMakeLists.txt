cultivar_library(tasks
  SOURCES artefact.cpp callable.cpp canary.cpp describer.cpp description.cpp field.cpp
          identifiers.cpp kernel_files.cpp language.cpp load.cpp memory_options.cpp nki.cpp
          objective.cpp option.cpp
          options.cpp pieces.cpp python_source.cpp python_text.cpp range_options.cpp ranges.cpp
          rules.cpp scaffold.cpp shape_draw.cpp
          signature.cpp sizes.cpp solution.cpp task_files.cpp ticket.cpp workload.cpp wrapping.cpp
          export/native_guard.cpp export/python_code.cpp
          export/python_guard.cpp export/strides.cpp export/tested_shapes.cpp
          gpu_mode/board.cpp gpu_mode/harness.cpp gpu_mode/problem.cpp gpu_mode/submission.cpp
          gpu_mode/task_file.cpp
          kernelbench/harness.cpp kernelbench/problem.cpp kernelbench/solution.cpp
          nkibench/problem.cpp
          own/patch.cpp own/source.cpp own/torch.cpp
          sol/baselines.cpp sol/board.cpp sol/definition.cpp sol/distribution.cpp sol/export.cpp
          sol/expression.cpp sol/harness.cpp sol/input.cpp sol/number.cpp sol/problem.cpp
          sol/reference.cpp sol/safetensors.cpp sol/shapes.cpp sol/solution.cpp
          sol/workload_line.cpp
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::yaml)

file(GLOB_RECURSE reader CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
foreach(file IN LISTS reader)
  configure_file(python/${file} ${CULTIVAR_LIBEXEC}/${file} COPYONLY)
endforeach()
configure_file(export/guard.h ${CULTIVAR_LIBEXEC}/export_guard.h COPYONLY)
