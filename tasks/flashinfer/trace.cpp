#include "support/error.h"
#include "tasks/flashinfer/flashinfer.h"
#include "tasks/sol/sol.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

/// The data set's `definitions`, if that is the file's folder or the one above. Else empty.
fs::path definitions_above(const fs::path& file) {
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
  for (const fs::path& each : {folder, folder.parent_path()}) {
    if (each.filename() == "definitions") return each;
  }
  return {};
}

}  // namespace

bool is_trace_definition(const fs::path& file) {
  const bool is_in_own_folder = is_file(file.parent_path().concat(".json"));
  return file.extension() == ".json" && is_file(file) && !is_in_own_folder &&
         !definitions_above(file).empty();
}

LoadedTask read_trace_problem(const FoundProblem& problem) {
  const fs::path definitions = definitions_above(problem.file);
  const fs::path root = definitions.parent_path();
  const fs::path place =
      fs::absolute(problem.file).lexically_normal().lexically_relative(definitions);
  const fs::path workloads = (root / "workloads" / place).replace_extension(".jsonl");
  if (!is_file(workloads)) {
    throw InputError{"{} has no workloads; write them to {}, in lines like {}",
                     problem.file.string(), workloads.string(),
                     R"({"uuid": "small", "axes": {"batch_size": 8}})"};
  }
  return read_sol_files({.definition = problem.file, .workloads = workloads, .folder = root});
}

}  // namespace cultivar
