#include <map>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/sol/definition.h"
#include "tasks/sol/shapes.h"
#include "tasks/sol/sol.h"
#include "tasks/sol/workload_line.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxWorkloads = 1024;

/// A line of FlashInfer's is a trace, which holds its workload.
Field workload_in(const Field& line) { return line.find("workload").value_or(line); }

/// By line number.
std::map<int, Field> read_lines(const fs::path& file) {
  const std::string text = read_task_file(file);
  std::map<int, Field> lines;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const std::string origin = fmt::format("{}:{}", file.string(), number);
    if (!trim(line).starts_with('{') || trim(line) == "{") {
      throw InputError{"{}: this is not a workload; write one whole JSON object on each line",
                       origin};
    }
    const Field& entry =
        lines.emplace(number, workload_in(Field::parse(line, origin))).first->second;
    if (lines.size() > kMaxWorkloads) {
      entry.refuse("over the limit of {} workloads; keep those that matter", kMaxWorkloads);
    }
  }
  if (lines.empty()) {
    throw InputError{"{} has no workloads; add a line like {}", file.string(),
                     R"({"uuid": "small", "axes": {"n": 1024}})"};
  }
  return lines;
}

Record<Task> with_workloads(Definition& definition, const std::map<int, Field>& lines) {
  std::vector<Field> axes;
  axes.reserve(lines.size());
  for (const auto& [number, entry] : lines) axes.push_back(entry.at("axes", R"({"n": 1024})"));
  definition.task = with_undeclared_axes(definition.task, axes, definition.warnings);

  std::vector<Record<Workload>> workloads;
  std::map<std::string, int> line_of_id;
  for (const auto& [number, entry] : lines) {
    workloads.push_back(read_workload(entry, definition));
    const auto [first, is_new] = line_of_id.emplace(str(workloads.back()->getId()), number);
    if (!is_new) {
      entry.refuse("uuid: '{}' is also on line {}; give each workload its own", first->first,
                   first->second);
    }
  }
  return definition.task.with(
      [&](Task::Builder task) { fill(task.initWorkloads(workloads.size()), workloads); });
}

/// As its own harness takes them, with no blank line and no trace around a workload.
Record<Originals> originals_of(const SolFiles& found, const std::map<int, Field>& lines) {
  std::string workloads;
  for (const auto& [number, entry] : lines) workloads += entry.json() + "\n";
  std::vector files{make_file("definition.json", read_task_file(found.definition)),
                    make_file("workload.jsonl", workloads)};
  if (const fs::path config = found.folder / "config.json"; is_file(config))
    files.push_back(make_file("config.json", read_task_file(config)));
  return Record<Originals>::build(
      [&](Originals::Builder built) { fill(built.initProblem(files.size()), files); });
}

}  // namespace

LoadedTask read_sol_files(const SolFiles& files) {
  Definition definition = read_definition(files.definition, files.folder);
  const std::map<int, Field> lines = read_lines(files.workloads);
  const Record<Task> task = with_workloads(definition, lines);
  return {task,
          {},
          definition.warnings.lines(),
          originals_of(files, lines),
          std::move(definition.pieces)};
}

LoadedTask read_sol_problem(const FoundProblem& problem) {
  const fs::path folder = problem.file.has_parent_path() ? problem.file.parent_path() : ".";
  return read_sol_files({folder / "definition.json", folder / "workload.jsonl", folder});
}

}  // namespace cultivar
