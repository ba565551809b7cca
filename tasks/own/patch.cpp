#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/native_guard.h"
#include "tasks/export/python_guard.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/kernel/kernel_files.h"
#include "tasks/kernel/language.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/load.h"
#include "tasks/own/own.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/guard.h"

namespace cultivar {
namespace {

constexpr const char* kPatch = "winner.patch";

Finished run_tool(std::vector<std::string> arguments, const fs::path& folder) {
  const auto program = find_program(arguments[0]);
  if (!program)
    throw PermanentlyUnavailable{"a patch needs the program `{}`; install it", arguments[0]};
  arguments[0] = *program;
  return run_command(
      {.arguments = arguments, .environment = {"LC_ALL=C", "PATH=/usr/bin:/bin"}, .folder = folder},
      Seconds{60});
}

std::optional<std::string> unwrapped(Task::Reader task, Kernel::Reader kernel) {
  if (task.getBenchmark() == Benchmark::KERNELBENCH)
    return kernelbench_wrapping(task).unwrap(kernel);
  if (task.getBenchmark() == Benchmark::GPU_MODE) return gpu_mode_wrapping(task).unwrap(kernel);
  return std::nullopt;
}

[[noreturn]] void refuse_form(const Winner& winner) {
  throw InputError{"{}: the winner no longer has the form of {}; use another --format",
                   winner.task->getName(), winner.start_name};
}

/// A kernel's files, as the start is laid out: one file, or a folder.
TextFiles laid_out(const Winner& winner, Kernel::Reader kernel) {
  const fs::path start = relative_path_of(winner.start_name);
  if (!language_with_suffix(start.extension().string())) {
    TextFiles files;
    for (const File::Reader file : kernel.getFiles())
      files[start / relative_path_of(file)] = str(file.getContent());
    return files;
  }
  if (const auto own = unwrapped(*winner.task, kernel)) return {{start, *own}};
  if (kernel.getFiles().size() == 1 && !unwrapped(*winner.task, *winner.start))
    return {{start, std::string{source_of(kernel)}}};
  refuse_form(winner);
}

/// The starting files, byte for byte where the run has kept those.
TextFiles starting_files(const Winner& winner) {
  if (winner.task->hasRepository()) return untouched_files(*winner.task);
  if (winner.start_name.empty() || winner.start_name == kReferenceStart ||
      winner.start_name.ends_with(".json") ||
      winner.start->getLanguage() != winner.kernel->getLanguage()) {
    throw InputError{
        "{}: a patch needs a starting kernel in the winner's language, and not in a solution.json; "
        "use another --format",
        winner.task->getName()};
  }
  TextFiles files = laid_out(winner, *winner.start);
  for (const File::Reader original : winner.originals->getStarts()) {
    const auto file = files.find(str(original.getPath()));
    if (file == files.end()) continue;
    const std::string text = clean_text(view(original.getContent()), file->first);
    // Lines are added to a file whose `run` takes only its inputs.
    const std::string_view own = file->second;
    if (trim(text) == trim(own) || trim(text) == trim(own.substr(0, own.rfind(kWrappingMark))))
      file->second = str(original.getContent());
  }
  return files;
}

/// The winner's main file, with the start's code in it for the calls that were not tested.
std::string guarded(const Winner& winner) {
  const Task::Reader task = *winner.task;
  if (winner.device->getTarget() == Target::NEURON) return std::string{source_of(*winner.kernel)};
  if (winner.kernel->getLanguage() != Language::PYTHON)
    return guarded_native(winner, *winner.start, Place::patch);
  const std::optional<std::string> own = unwrapped(task, *winner.kernel);
  if (!own) return guarded_functions(winner, *winner.start, false);
  const std::optional<std::string> start = unwrapped(task, *winner.start);
  if (!start) refuse_form(winner);
  return task.getBenchmark() == Benchmark::KERNELBENCH
             ? guarded_model(winner, *own, start, "ModelNew")
             : guarded_submission(winner, *own, *start);
}

Artefact patch_between(TextFiles before, const TextFiles& after) {
  const TempDir scratch;
  for (const auto& [path, text] : before) write_file(scratch.path() / "a" / path, text);
  for (const auto& [path, text] : after)
    write_file(scratch.path() / "b" / path, saved_like(text, before[path]));

  // Its output goes to a file, since what a command prints is kept only in part.
  const Finished run = run_tool({"sh", "-c", "exec diff -ruNa a b >patch"}, scratch.path());
  if (!run.exit || run.exit->code != 1)
    throw Unavailable{"diff failed: {}; install diffutils", one_line(run.output, 300)};
  return {kPatch, {{kPatch, read_file(scratch.path() / "patch")}}};
}

[[noreturn]] void refuse_unchanged(const Winner& winner, std::string_view start) {
  throw InputError{"{}: the winner is {} as it stands, so there is nothing to patch",
                   winner.task->getName(), start};
}

void check_changes_repository(const Winner& winner) {
  const Task::Reader task = *winner.task;
  if (unbundled(task, *winner.kernel) == unbundled(task, *bundle_of(task)))
    refuse_unchanged(winner, "the repository");
}

}  // namespace

Artefact write_patch(const Winner& winner) {
  if (winner.task->hasRepository()) {
    check_changes_repository(winner);
    return patch_between(starting_files(winner), guarded_repository(winner));
  }
  const TextFiles before = starting_files(winner);
  TextFiles after = laid_out(winner, *winner.kernel);
  if (after == laid_out(winner, *winner.start)) refuse_unchanged(winner, winner.start_name);
  const fs::path start = relative_path_of(winner.start_name);
  after.at(after.contains(start) ? start : start / relative_path_of(winner.kernel->getFiles()[0])) =
      guarded(winner);
  return patch_between(before, after);
}

Artefact write_unguarded_patch(const Winner& winner) {
  if (!winner.task->hasRepository())
    throw InputError{
        "it has no repository whose tests could stand in for a guard; use --format patch"};
  check_changes_repository(winner);
  return patch_between(starting_files(winner), unbundled(*winner.task, *winner.kernel));
}

Record<Kernel> read_patch(const Winner& winner, const fs::path& main) {
  const TempDir scratch;
  const TextFiles before = starting_files(winner);
  for (const auto& [path, text] : before) write_file(scratch.path() / path, text);
  const Finished run = run_tool(
      {"patch", "-p1", "--binary", "--batch", "--input", fs::absolute(main)}, scratch.path());
  if (!run.ok()) throw Unavailable{"the patch does not apply: {}", one_line(run.output, 600)};
  if (winner.task->hasRepository()) return load_solution(scratch.path(), *winner.task);
  const fs::path start = scratch.path() / *fs::path{before.begin()->first}.begin();
  return with_moving_constants(
      *winner.task, *load_solution(start, *winner.task).with([&](Kernel::Builder kernel) {
        kernel.setFlags(winner.start->getFlags());
        kernel.setLibraries(winner.start->getLibraries());
      }));
}

}  // namespace cultivar
