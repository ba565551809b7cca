#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/loaded_task.h"

namespace cultivar {

/// A problem's files by name. Its code is reference.py.
using ProblemFiles = std::map<std::string, std::string>;

/// Of a problem that is one Python file.
ProblemFiles read_lone_problem(const fs::path& file);

/// The function of a described problem's reference that makes its inputs.
constexpr const char* kInputGenerator = "cultivar_inputs";

using ReadFiles = std::function<ProblemFiles(const fs::path& file)>;
using MakeTask = std::function<LoadedTask(const fs::path& file, const ProblemFiles& problem,
                                          const std::string& description)>;

/// Runs each problem's Python in a sandbox, on tensors that have no data, and has `make` turn the
/// JSON that comes of that into a task. Descriptions are cached, by all that they depend on.
/// Throws Unavailable if there is no PyTorch or no sandbox.
void describe_each(Benchmark benchmark, const std::vector<fs::path>& files, const Reading& reading,
                   const TakeTask& take, const ReadFiles& read, const MakeTask& make);

/// The axes, arguments, workloads and glue that `describe_each` found. Throws InputError, under
/// the name of the problem's `file`, for a refusal or anything past a limit.
Record<Task> read_description(const std::string& json, const std::string& file);

}  // namespace cultivar
