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
    const Field& entry = lines.emplace(number, Field::parse(line, origin)).first->second;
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

Record<Task> with_workloads(Definition& definition) {
  const std::map<int, Field> lines = read_lines(definition.folder / "workload.jsonl");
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

/// Its own harness takes no blank line.
std::string without_blank_lines(std::string_view text) {
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) kept += fmt::format("{}\n", line);
  }
  return kept;
}

}  // namespace

LoadedTask read_sol_problem(const FoundProblem& problem) {
  const fs::path folder = problem.file.has_parent_path() ? problem.file.parent_path() : ".";
  Definition definition = read_definition(folder);
  const Record<Task> task = with_workloads(definition);

  std::vector<Record<File>> files;
  for (const char* name : {"definition.json", "workload.jsonl", "config.json"}) {
    if (is_file(folder / name))
      files.push_back(make_file(name, without_blank_lines(read_task_file(folder / name))));
  }
  const auto originals = Record<Originals>::build(
      [&](Originals::Builder built) { fill(built.initProblem(files.size()), files); });
  return {task, {}, definition.warnings.lines(), originals, std::move(definition.pieces)};
}

}  // namespace cultivar
