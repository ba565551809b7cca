#include "fitness/build/shim.h"

#include <fmt/core.h>

#include "support/text.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/workload.h"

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
  if (takes_stream(task, target)) {
    values.push_back(fmt::format("({})cultivar_stream", toolchain.stream_type));
    types.push_back(toolchain.stream_type);
  }
  // Every name has a prefix and no parameter has a name, so the kernel's macros cannot reach them.
  return fmt::format(
      R"(#include "{0}"
{1}
extern "C" void run({2});  // The signature that this task requires.
{6}

struct cultivar_argument {{ void* cultivar_pointer; double cultivar_real; long long cultivar_integer; }};

extern "C" __attribute__((visibility("default")))
const char* {3}(const cultivar_argument* cultivar_arguments, void* cultivar_stream, bool cultivar_preparing) {{
  const auto cultivar_function = cultivar_preparing ? {7} : run;
  if (cultivar_function) cultivar_function({4});
  return {5};
}}
)",
      entry_file, includes_of(task, target), join(types, ", "), kShimEntryName,
      join(values, ",\n      "), toolchain.launch_error,
      has_constants(task)
          ? fmt::format("extern \"C\" __attribute__((weak)) void prepare({});", join(types, ", "))
          : "",
      has_constants(task) ? "prepare" : "nullptr");
}

}  // namespace cultivar
