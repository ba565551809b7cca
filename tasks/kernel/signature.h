#pragma once

#include <string>
#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

struct Parameter {
  std::string name;  ///< A valid and unique C++ identifier, as near the task's own name as can be.
  std::string type;  ///< "const __nv_bfloat16*", "float", "int64_t"
  bool by_value;
};

/// The arguments of a native `run`: inputs, outputs, then each variable axis. No stream.
std::vector<Parameter> parameters_of(Task::Reader task, Target target);

/// Those, and the stream if there is one.
std::vector<Parameter> parameters_and_stream(Task::Reader task, Target target);

/// Whether a stream follows those. GPU MODE refuses the very word, so its kernels use the default.
/// So does a repository's function that is not passed one.
bool takes_stream(Task::Reader task, Target target);

/// Whether a kernel must keep to its caller's stream. The audit tests that, and exports rely on it.
/// Other leaderboards than SOL-ExecBench call Python on the default stream alone.
bool follows_stream(Task::Reader task, Language language, Target target);

/// The declaration of `run`, with no semicolon, wrapped at 100 columns.
std::string signature_of(Task::Reader task, Target target);

struct PythonNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// None begins with an underscore.
PythonNames python_names_of(Task::Reader task);

/// The declaration for a Python kernel, which gets no axes: `def run(x, gain, y):`.
std::string python_signature_of(Task::Reader task);

/// The #include lines that the signature's types need, and no others.
std::string includes_of(Task::Reader task, Target target);

}  // namespace cultivar
