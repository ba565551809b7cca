#include "tasks/options/options.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/options/keys.h"
#include "tasks/options/option.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxHeaderMebibytes = 16;
constexpr double kMaxWeight = 1e12;

void set_objective(const Option& option, Task::Builder task) {
  const std::string name = clip(option.text(), 100);
  try {
    task.setObjective(parse_enum<Objective>(name, "objective"));
  } catch (const InputError& error) {
    option.refuse("{}", error.what());
  }
}

void set_weights(const Option& option, Task::Builder task) {
  std::vector<std::string> ids;
  for (const auto workload : task.asReader().getWorkloads()) ids.push_back(str(workload.getId()));
  for (const Option& entry : option.entries(ids)) {
    const double weight = parse_number(entry.value.Scalar()).value_or(-1);
    if (weight < 0 || weight > kMaxWeight) {
      entry.refuse("'{}' is not a weight; write a number from 0 to {:g}", entry.value.Scalar(),
                   kMaxWeight);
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
  if (!is_file(folder / path))
    item.refuse("there is no file '{}'; name one in the task's folder", item.text());
  // Headers are shown to models, so a link must not bring in a file from elsewhere.
  const fs::path real = fs::relative(folder / path, folder);
  if (path.is_absolute() || *path.begin() == ".." || *real.begin() == "..") {
    item.refuse("'{}' is not a path inside the task's folder; copy the file there", item.text());
  }
  if (path.string().starts_with("kernel.") && language_with_suffix(path.extension().string()))
    item.refuse("'{}' is the name that candidates take; rename it", item.text());
  return make_file(path.string(), read_task_file(folder / path));
}

void set_headers(const Option& option, Task::Builder task) {
  std::vector<Record<File>> headers;
  std::set<std::string> paths;
  std::size_t bytes = 0;
  for (const Option& item : option.items()) {
    const Record<File> header = read_header(item);
    if (!paths.insert(str(header->getPath())).second) continue;
    bytes += header->getContent().size();
    if (bytes > kMaxHeaderMebibytes << 20)
      item.refuse("over the limit of {} MiB in all; list fewer", kMaxHeaderMebibytes);
    headers.push_back(header);
  }
  fill(task.initHeaders(headers.size()), headers);
}

void set_flags(const Option& option, Task::Builder task) {
  const std::vector<std::string> flags = option.texts();
  fill(task.initFlags(flags.size()), flags);
}

void set_libraries(const Option& option, Task::Builder task) {
  const std::vector<std::string> names = option.libraries();
  fill(task.initLibraries(names.size()), names);
}

void set_languages(const Option& option, Task::Builder task) {
  std::vector<Language> languages;
  for (const Option& item : option.items()) {
    languages.push_back(static_cast<Language>(item.choice({"cpp", "cuda", "python"})));
  }
  fill(task.initLanguages(languages.size()), languages);
}

void set_policy(const Option& option, Task::Builder task) {
  Policy::Builder policy = task.getPolicy();
  for (const Option& entry : option.entries({"lower_precision", "library_calls", "hard_inputs"})) {
    if (entry.key == "lower_precision") policy.setLowerPrecision(entry.flag());
    if (entry.key == "library_calls") policy.setLibraryCalls(entry.flag());
    if (entry.key == "hard_inputs") policy.setHardInputs(entry.flag());
  }
}

void set_nki_dialect(const Option& option, Task::Builder task) {
  task.setNkiDialect(static_cast<NkiDialect>(option.choice({"current", "legacy"})));
}

void set_flops(const Option& option, Task::Builder task) {
  for (Workload::Builder workload : task.getWorkloads()) {
    workload.setFlops(static_cast<double>(count_in(option, task, workload)));
  }
}

/// Blames `latest` if no workload is now ranked.
void check_weights(const Option& latest, Task::Reader task) {
  const auto workloads = task.getWorkloads();
  if (task.getObjective() == Objective::LAST && workloads[workloads.size() - 1].getWeight() == 0)
    latest.refuse("only the last workload is ranked, and its weight is 0; give it one above 0");
  if (std::ranges::all_of(to_vector(workloads), [](auto each) { return each.getWeight() == 0; }))
    latest.refuse("every weight is 0, so nothing would be ranked; give some workload more");
}

struct Key {
  std::string_view name;
  void (*apply)(const Option& option, Task::Builder task);
};

constexpr std::array kKeys{
    Key{"objective", set_objective},
    Key{"weights", set_weights},
    Key{"ranges", set_ranges},
    Key{"notes", set_notes},
    Key{"headers", set_headers},
    Key{"flags", set_flags},
    Key{"libraries", set_libraries},
    Key{"languages", set_languages},
    Key{"policy", set_policy},
    Key{"flops", set_flops},
    Key{"constants", set_constants},
    Key{"in_place", set_in_place},
    Key{"strides", set_strides},
    Key{"nki_dialect", set_nki_dialect},
    // with_repository reads it, once all the others are known.
    Key{"repository", [](const Option& /*option*/, Task::Builder /*task*/) {}},
};

}  // namespace

Record<Task> with_options(const Record<Task>& task, const fs::path& folder) {
  const fs::path file = folder / "cultivar.yaml";
  if (!is_file(file)) return task;
  std::vector<std::string> names;
  names.reserve(kKeys.size());
  for (const Key& key : kKeys) names.emplace_back(key.name);
  return task.with([&](Task::Builder changed) {
    for (const Option& option : Option::read(file, names)) {
      std::ranges::find(kKeys, option.key, &Key::name)->apply(option, changed);
      check_memory_options(option, changed);
      check_weights(option, changed);
    }
    // Only other shapes need these, and a stored search must still know its task.
    for (Argument::Builder input : changed.getInputs()) {
      if (!changed.hasRanges()) input.disownStrides();
    }
  });
}

}  // namespace cultivar
