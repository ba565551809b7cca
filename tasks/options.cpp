#include "tasks/options.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/language.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxHeaderMebibytes = 16;
constexpr double kMaxWeight = 1e12;

/// A value in cultivar.yaml, and its place for messages.
struct Option {
  fs::path file;
  std::string key;
  int line;
  YAML::Node value;

  [[noreturn]] void refuse(std::string_view complaint) const {
    throw InputError{"{}:{}: {}{}{}",    file.string(),           line,
                     one_line(key, 100), key.empty() ? "" : ": ", one_line(complaint, 1000)};
  }

  [[nodiscard]] std::string text() const {
    if (!value.IsScalar()) refuse("this is not text; put it in quotes");
    return value.Scalar();
  }

  [[nodiscard]] std::vector<Option> items() const {
    if (!value.IsSequence()) refuse("this is not a list; write it like [first, second]");
    std::vector<Option> items;
    for (const YAML::Node& item : value) items.push_back({file, key, item.Mark().line + 1, item});
    return items;
  }

  /// A mapping's entries, each of whose keys is one of `known`.
  [[nodiscard]] std::vector<Option> entries(const std::vector<std::string>& known) const {
    if (!value.IsMap()) refuse("this is not a mapping; write lines like `key: value`");
    std::vector<Option> entries;
    std::set<std::string> seen;
    for (const auto& entry : value) {
      const Option option{file, clip(entry.first.Scalar(), 300), entry.first.Mark().line + 1,
                          entry.second};
      if (std::ranges::find(known, option.key) == known.end()) {
        option.refuse("unknown key; " + suggestion(option.key, known));
      }
      if (!seen.insert(option.key).second) option.refuse("this key appears twice; remove one");
      entries.push_back(option);
    }
    return entries;
  }
};

void set_objective(const Option& option, Task::Builder task) {
  const std::string name = clip(option.text(), 100);
  try {
    task.setObjective(parse_enum<Objective>(name, "objective"));
  } catch (const InputError& error) {
    option.refuse(error.what());
  }
}

void set_weights(const Option& option, Task::Builder task) {
  std::vector<std::string> ids;
  for (const auto workload : task.asReader().getWorkloads()) ids.push_back(str(workload.getId()));
  for (const Option& entry : option.entries(ids)) {
    const double weight = parse_number(entry.value.Scalar()).value_or(0);
    if (weight <= 0 || weight > kMaxWeight) {
      entry.refuse(fmt::format("'{}' is not a weight; write a positive number up to {:g}",
                               entry.value.Scalar(), kMaxWeight));
    }
    task.getWorkloads()[std::ranges::find(ids, entry.key) - ids.begin()].setWeight(weight);
  }
}

void set_notes(const Option& option, Task::Builder task) {
  task.setNotes(std::string{trim(option.text())});
}

Record<File> read_header(const Option& item) {
  const fs::path folder = item.file.parent_path();
  const fs::path path = fs::path{item.text()}.lexically_normal();
  if (!is_file(folder / path)) {
    item.refuse(fmt::format("there is no file '{}'; name one in the task's folder", item.text()));
  }
  // Headers are shown to models, so a link must not bring in a file from elsewhere.
  const fs::path real = fs::relative(folder / path, folder);
  if (path.is_absolute() || *path.begin() == ".." || *real.begin() == "..") {
    item.refuse(fmt::format("'{}' is not a path inside the task's folder; copy the file there",
                            item.text()));
  }
  if (path.string().starts_with("kernel.") && language_with_suffix(path.extension().string())) {
    item.refuse(fmt::format("'{}' is the name that candidates take; rename it", item.text()));
  }
  return Record<File>::build([&](File::Builder file) {
    file.setPath(path.string());
    file.setContent(read_task_file(folder / path));
  });
}

void set_headers(const Option& option, Task::Builder task) {
  std::vector<Record<File>> headers;
  std::set<std::string> paths;
  std::size_t bytes = 0;
  for (const Option& item : option.items()) {
    const Record<File> header = read_header(item);
    if (!paths.insert(str(header->getPath())).second) continue;
    bytes += header->getContent().size();
    if (bytes > kMaxHeaderMebibytes << 20) {
      item.refuse(fmt::format("over the limit of {} MiB in all; list fewer", kMaxHeaderMebibytes));
    }
    headers.push_back(header);
  }
  fill(task.initHeaders(headers.size()), headers);
}

void set_flags(const Option& option, Task::Builder task) {
  std::vector<std::string> flags;
  for (const Option& item : option.items()) flags.push_back(item.text());
  fill(task.initFlags(flags.size()), flags);
}

void set_libraries(const Option& option, Task::Builder task) {
  std::vector<std::string> names;
  for (const Option& item : option.items()) {
    const std::string name = item.text();
    if (name.empty() || name.starts_with('-') || name.find_first_of(" /") != std::string::npos) {
      item.refuse(fmt::format("'{}' is not a name; write what follows -l, like cublas", name));
    }
    names.push_back(name);
  }
  fill(task.initLibraries(names.size()), names);
}

struct Key {
  std::string_view name;
  void (*apply)(const Option& option, Task::Builder task);
};

constexpr std::array kKeys{
    Key{"objective", set_objective}, Key{"weights", set_weights}, Key{"notes", set_notes},
    Key{"headers", set_headers},     Key{"flags", set_flags},     Key{"libraries", set_libraries},
};

std::vector<Option> read_options(const fs::path& file) {
  Option document{file, "", 1, {}};
  try {
    document.value = YAML::Load(read_task_file(file));
  } catch (const YAML::Exception& error) {
    document.line = error.mark.line + 1;
    document.refuse(error.msg + "; check the indentation, brackets and quotes");
  }
  if (document.value.IsNull()) return {};
  std::vector<std::string> names;
  names.reserve(kKeys.size());
  for (const Key& key : kKeys) names.emplace_back(key.name);
  return document.entries(names);
}

}  // namespace

Record<Task> with_options(const Record<Task>& task, const fs::path& folder, Warnings& warnings) {
  if (is_file(folder / "cultivar.yml")) {
    warnings.add("cultivar.yml is not read; rename it to cultivar.yaml");
  }
  const fs::path file = folder / "cultivar.yaml";
  if (!is_file(file)) return task;
  return task.with([&](Task::Builder changed) {
    for (const Option& option : read_options(file)) {
      if (option.value.IsNull()) continue;
      std::ranges::find(kKeys, option.key, &Key::name)->apply(option, changed);
    }
  });
}

}  // namespace cultivar
