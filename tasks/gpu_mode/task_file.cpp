#include "tasks/gpu_mode/task_file.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text.h"
#include "tasks/kernel/python_text.h"
#include "tasks/options/option.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostCases = 512;
constexpr std::size_t kMostKeys = 64;
constexpr std::size_t kMostFiles = 64;
constexpr int kMostLevelsToCompetition = 3;

const Option* find(const std::vector<Option>& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &Option::key);
  return found == entries.end() || found->value.IsNull() ? nullptr : &*found;
}

Option required(const Option& mapping, std::string_view key) {
  const std::vector<Option> entries = mapping.entries();
  if (find(entries, key) == nullptr) mapping.refuse("'{}' is missing; add it", key);
  return *find(entries, key);
}

std::vector<Option> limited(std::vector<Option> items, std::size_t most) {
  if (items.size() > most) items[most].refuse("over the limit of {} entries; keep fewer", most);
  return items;
}

/// Its evaluator reads a whole number as one whether or not it is in quotes.
bool is_whole(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.size() <= 18 && (text == "0" || !text.starts_with('0')) &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

struct CaseValue {
  std::string json;
  std::string text;  ///< As its evaluator reads it.
};

CaseValue read_value(const Option& entry) {
  if (entry.value.IsSequence()) {
    std::vector<std::string> numbers;
    for (const Option& item : limited(entry.items(), kMostKeys)) {
      if (!item.value.IsScalar() || !is_whole(item.text()))
        item.refuse("a list may hold only whole numbers; write those");
      numbers.push_back(item.text());
    }
    const std::string list = "[" + join(numbers, ", ") + "]";
    return {list, list};
  }
  if (!entry.value.IsScalar() || one_line(entry.text(), 100) != entry.text())
    entry.refuse("write a whole number, a list of those, or a word");
  const std::string value = entry.text();
  if (parse_number(value) && !is_whole(value))
    entry.refuse("'{}' could be read two ways; write a plain whole number", value);
  return {is_whole(value) ? value : python_string(value), value};
}

GpuModeCase read_case(const Option& item, std::string id) {
  std::vector<std::string> members;
  std::vector<std::string> words;
  std::vector<std::string> unseeded;
  for (const Option& entry : limited(item.entries(), kMostKeys)) {
    if (one_line(entry.key, 100) != entry.key) entry.refuse("write a word as its key");
    const CaseValue value = read_value(entry);
    members.push_back(python_string(entry.key) + ": " + value.json);
    words.push_back(entry.key + ": " + value.text);
    if (entry.key != "seed") unseeded.push_back(members.back());
  }
  std::ranges::sort(unseeded);
  return {std::move(id), "{" + join(members, ", ") + "}", join(words, "; "), join(unseeded, ", ")};
}

std::vector<GpuModeCase> read_cases(const Option* list, std::string_view kind) {
  std::vector<GpuModeCase> cases;
  if (list == nullptr) return cases;
  for (const Option& item : limited(list->items(), kMostCases))
    cases.push_back(read_case(item, fmt::format("{}-{}", kind, cases.size())));
  return cases;
}

std::map<std::string, std::string> read_files(const Option& list) {
  std::map<std::string, std::string> files;
  for (const Option& item : limited(list.items(), kMostFiles)) {
    const Option name = required(item, "name");
    const Option source = required(item, "source");
    if (source.text() == "@SUBMISSION@") continue;
    if (safe_file_name(name.text()) != name.text() || name.text() == "kernel.py")
      name.refuse("write a plain file name, other than kernel.py");
    // They are shown to models, so a task must not bring in any file that it likes.
    const fs::path path = list.file.parent_path() / source.text();
    if (!is_file(path) || fs::canonical(path).extension() != ".py")
      source.refuse("there is no Python file {}; put it there", path.string());
    if (!files.emplace(name.text(), read_task_file(path)).second)
      name.refuse("'{}' appears twice; remove one", name.text());
  }
  if (!files.contains("reference.py")) list.refuse("none is named reference.py; add it");
  return files;
}

std::string name_in_competition(const fs::path& file, const fs::path& folder) {
  try {
    for (const Option& problem : required(Option::document(file), "problems").items()) {
      std::error_code missing;
      if (fs::equivalent(file.parent_path() / required(problem, "directory").text(), folder,
                         missing))
        return required(problem, "name").text();
    }
  } catch (const InputError&) {
    return "";  // It is some other file.
  }
  return "";
}

}  // namespace

TaskFile::TaskFile(const fs::path& file) {
  const Option root = Option::document(file);
  const std::vector<Option> entries = root.entries();
  if (const Option* several = find(entries, "multi_gpu"); several != nullptr && several->flag())
    several->refuse("it needs several GPUs at once, and a judge owns one; choose another problem");
  if (const Option language = required(root, "lang"); language.text() != "py")
    language.refuse("only problems in Python are read; choose one with `lang: py`");
  if (const Option* text = find(entries, "description")) description = trim(text->text());
  if (const Option* ranking = find(entries, "ranking_by")) {
    constexpr std::array kObjectives{Objective::LAST, Objective::MEAN, Objective::GEOMETRIC_MEAN};
    objective = kObjectives.at(ranking->choice({"last", "mean", "geom"}));
  }
  files = read_files(required(root, "files"));
  evaluator = required(required(root, "config"), "main").text();
  tests = read_cases(find(entries, "tests"), "test");
  benchmarks = read_cases(find(entries, "benchmarks"), "benchmark");
  if (benchmarks.empty()) root.refuse("there is nothing to time; list a case under `benchmarks`");
}

std::string leaderboard_of(const fs::path& file) {
  const fs::path folder = fs::canonical(file).parent_path();
  fs::path above = folder;
  for (int level = 0; level < kMostLevelsToCompetition; ++level) {
    above = above.parent_path();
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator{above, unreadable}) {
      if (entry.path().extension() != ".yaml" || !is_file(entry.path())) continue;
      if (std::string name = name_in_competition(entry.path(), folder); !name.empty()) return name;
    }
  }
  return "";
}

}  // namespace cultivar
