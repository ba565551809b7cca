cultivar_library(tasks
  SOURCES field.cpp identifiers.cpp kernel_files.cpp language.cpp load.cpp memory_options.cpp
          objective.cpp option.cpp options.cpp
          python_source.cpp scaffold.cpp signature.cpp task_files.cpp workload.cpp
          sol/definition.cpp sol/distribution.cpp sol/expression.cpp sol/input.cpp sol/number.cpp
          sol/problem.cpp sol/reference.cpp sol/safetensors.cpp sol/shapes.cpp
          sol/workload_line.cpp
  USES cultivar_protocol
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::yaml)
