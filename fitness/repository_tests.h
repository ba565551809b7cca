#pragma once

#include <functional>
#include <vector>

#include "protocol/evaluate.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"
#include "support/process.h"

/// When a repository's own tests run, and what their failure means.
namespace cultivar {

/// Runs the tests on a kernel's files.
using TestRunner = std::function<Finished(Kernel::Reader kernel)>;

/// What the judge found, unless the first contender is due for the tests and fails them. Throws
/// InputError if the untouched files do.
Record<Evaluation> held_to_tests(Task::Reader task, EvaluateJob::Reader job,
                                 const Record<Evaluation>& found, const TestRunner& run_tests);

/// Writes the repository, with the kernel's files, into `folder`. The command that tests it there
/// has yet to be confined.
Command prepare_tests(Task::Reader task, Tree::Reader tree, Kernel::Reader kernel,
                      const fs::path& folder, const std::vector<fs::path>& compilers);

}  // namespace cultivar
