set(sources kernel_parsers.cpp libfuzzer.cpp service_parsers.cpp task_parsers.cpp)

if(NOT CULTIVAR_FUZZ)
  cultivar_test(fuzz SOURCES replay_test.cpp ${sources} USES cultivar_cli nlohmann_json::nlohmann_json)
  return()
endif()

# Only what the targets call: with the sanitizers, the whole libraries take long to compile.
set(parsers
  cli/config fitness/build/diagnostics population/redis
  models/agent_output models/chat models/fim models/messages models/responses models/tool_calls
  models/wire
  mutators/annotations mutators/edits mutators/expression mutators/identity mutators/infill
  mutators/knobs mutators/markdown mutators/outline mutators/regions mutators/reply
  mutators/briefing mutators/feedback mutators/instructions mutators/nki_text mutators/prompt
  mutators/task_text
  mutators/skills/file mutators/skills/lesson mutators/tokens mutators/tools
  tasks/description tasks/field tasks/gpu_mode/task_file tasks/identifiers tasks/kernel_files
  tasks/language tasks/nki tasks/memory_options tasks/option tasks/options tasks/pieces tasks/python_source
  tasks/python_text tasks/signature tasks/sol/baselines tasks/sol/definition tasks/sol/distribution
  tasks/sol/expression tasks/sol/input tasks/sol/number tasks/sol/problem tasks/sol/reference
  tasks/sol/safetensors tasks/sol/shapes tasks/sol/solution tasks/sol/workload_line
  tasks/rules tasks/task_files tasks/workload tasks/wrapping)
list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")

add_executable(cultivar-fuzz ${sources} ${parsers})
target_precompile_headers(cultivar-fuzz PRIVATE
  <algorithm> <filesystem> <functional> <map> [["protocol/fields.h"]] [["protocol/record.h"]]
  [["protocol/task.capnp.h"]])
target_link_libraries(cultivar-fuzz PRIVATE
  cultivar_protocol nlohmann_json::nlohmann_json PkgConfig::hiredis PkgConfig::yaml)
target_link_options(cultivar-fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(cultivar-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CULTIVAR_BIN})
