#include "fitness/build/shim.h"

#include <fmt/core.h>

#include "support/text.h"
#include "tasks/signature.h"

namespace cultivar {

std::string shim_source(Task::Reader task, Target target, const Toolchain& toolchain,
                        const std::string& entry_file) {
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (const Parameter& parameter : parameters_of(task, target)) {
    const bool real = parameter.type == "float" || parameter.type == "double";
    const char* form = !parameter.by_value ? "pointer" : real ? "real" : "integer";
    values.push_back(
        fmt::format("({})cultivar_arguments[{}].cultivar_{}", parameter.type, types.size(), form));
    types.push_back(parameter.type);
  }
  if (!toolchain.stream_type.empty()) {
    values.push_back(fmt::format("({})cultivar_stream", toolchain.stream_type));
    types.push_back(toolchain.stream_type);
  }
  // Every name has a prefix and no parameter has a name, so the kernel's macros cannot reach them.
  return fmt::format(R"(#include "{}"
{}
extern "C" void run({});  // The signature that this task requires.

struct cultivar_argument {{ void* cultivar_pointer; double cultivar_real; long long cultivar_integer; }};

extern "C" __attribute__((visibility("default")))
const char* {}(const cultivar_argument* cultivar_arguments, void* cultivar_stream) {{
  run({});
  return {};
}}
)",
                     entry_file, includes_of(task, target), join(types, ", "), kShimEntryName,
                     join(values, ",\n      "), toolchain.launch_error);
}

}  // namespace cultivar
