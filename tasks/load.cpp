#include "tasks/load.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/language.h"
#include "tasks/options.h"
#include "tasks/sol/problem.h"
#include "tasks/task_files.h"
#include "tasks/warnings.h"

namespace cultivar {
namespace {

struct Format {
  std::string_view marker;  ///< The file that makes a folder a task in this format.
  Record<Task> (*read)(const fs::path& folder, Warnings& warnings);
};

constexpr std::array kFormats{Format{"definition.json", read_sol_problem}};

[[noreturn]] void refuse_unknown_format(const fs::path& path) {
  std::vector<std::string> markers;
  markers.reserve(kFormats.size());
  for (const Format& format : kFormats) markers.emplace_back(format.marker);
  std::error_code ignored;
  throw InputError{"{} {}; name a folder that holds {}, or write one with `cultivar init DIR`",
                   path.string(), fs::exists(path, ignored) ? "is not a task" : "does not exist",
                   join(markers, " or ")};
}

/// The folder's files named start*, in order.
std::vector<fs::path> starting_files(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
      if (entry.path().filename().string().starts_with("start")) files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError{"cannot list {}: {}; check its permissions", folder.string(),
                     error.code().message()};
  }
  std::ranges::sort(files);
  return files;
}

std::vector<StartingKernel> load_starts(const fs::path& folder, Task::Reader task) {
  std::vector<StartingKernel> starts;
  for (const fs::path& path : starting_files(folder)) {
    const bool is_kernel = fs::is_directory(path)
                               ? is_file(path / "kernel.cpp") || is_file(path / "kernel.cu") ||
                                     is_file(path / "kernel.py")
                               : language_with_suffix(path.extension().string()).has_value();
    if (is_kernel) starts.push_back({path.filename().string(), load_kernel(path)});
  }
  const bool asks_for_python = task.getLanguages().size() > 0 && allows(task, Language::PYTHON);
  if (asks_for_python && task.getPolicy().getLibraryCalls() &&
      task.getReference().getLanguage() == Language::PYTHON) {
    starts.push_back({"the reference", reference_as_kernel(task)});
  }
  return starts;
}

LoadedTask load_folder(const Format& format, const fs::path& folder) {
  Warnings warnings;
  const Record<Task> task = with_options(format.read(folder, warnings), folder, warnings);
  std::vector<StartingKernel> starts = load_starts(folder, *task);
  return {task, std::move(starts), warnings.lines()};
}

}  // namespace

LoadedTask load_task(const fs::path& path) {
  for (const Format& format : kFormats) {
    if (!path.empty() && is_file(path / format.marker)) return load_folder(format, path);
    if (path.filename() == format.marker && is_file(path)) {
      return load_folder(format, path.has_parent_path() ? path.parent_path() : ".");
    }
  }
  refuse_unknown_format(path);
}

std::optional<Target> implied_target(const LoadedTask& loaded) {
  std::optional<Target> target = facts_of(loaded.task->getReference().getLanguage()).target;
  std::string witness = "the reference";
  for (const auto& [name, kernel] : loaded.starts) {
    const std::optional<Target> own = facts_of(kernel->getLanguage()).target;
    if (!own || own == target) continue;
    if (target) {
      throw InputError{"task '{}': {} is for {} but {} is for {}; keep the files of one target",
                       loaded.task->getName(),
                       witness,
                       name_of(*target),
                       name,
                       name_of(*own)};
    }
    target = own;
    witness = name;
  }
  return target;
}

}  // namespace cultivar
