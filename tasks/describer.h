#pragma once

#include <string>
#include <vector>

#include "tasks/kernel/python_text.h"
#include "tasks/loaded_task.h"

namespace cultivar {

/// A task that has been found, and is yet to be read.
struct FoundProblem {
  fs::path file;
  TextFiles files;          ///< What describing it takes. Its code is reference.py.
  std::string description;  ///< JSON. Empty if the reading's deadline came first.
};

/// Of a problem that is one Python file.
TextFiles lone_problem_files(const fs::path& file);

/// The function of a described problem's reference that makes its inputs.
constexpr const char* kInputGenerator = "cultivar_inputs";

/// Sets each problem's description, by running its Python in a sandbox, on tensors that have no
/// data. Descriptions are cached, unless `worker.readable` lets them depend on other files.
/// Throws Unavailable if there is no PyTorch or no sandbox.
void describe_each(Benchmark benchmark, std::vector<FoundProblem>& problems,
                   const Reading& reading);

/// The axes, arguments, workloads and glue that `describe_each` found. Throws InputError, under
/// the name of the problem's `file`, for a refusal or anything past a limit.
Record<Task> read_description(const std::string& json, const std::string& file);

}  // namespace cultivar
