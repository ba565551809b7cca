#include "tasks/options/option.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"
#include "tasks/task_files.h"

namespace cultivar {

Option Option::document(const fs::path& file) {
  Option document{file, "", 1, {}};
  try {
    document.value = YAML::Load(read_task_file(file));
  } catch (const YAML::Exception& error) {
    document.line = error.mark.line + 1;
    document.refuse("{}; check the indentation, brackets and quotes", error.msg);
  }
  return document;
}

std::vector<Option> Option::read(const fs::path& file, const std::vector<std::string>& known) {
  const Option document = Option::document(file);
  std::vector<Option> given;
  if (document.value.IsNull()) return given;
  for (const Option& entry : document.entries(known)) {
    if (!entry.value.IsNull()) given.push_back(entry);
  }
  return given;
}

void Option::raise(std::string_view complaint) const {
  throw InputError{"{}:{}: {}{}{}",    file.string(),           line,
                   one_line(key, 100), key.empty() ? "" : ": ", one_line(complaint, 1000)};
}

std::string Option::text() const {
  if (!value.IsScalar()) refuse("this is not text; put it in quotes");
  return value.Scalar();
}

bool Option::flag() const {
  bool truth = false;
  if (!YAML::convert<bool>::decode(value, truth)) refuse("write true or false");
  return truth;
}

unsigned Option::choice(const std::vector<std::string>& known) const {
  const std::string name = clip(text(), 300);
  const auto found = std::ranges::find(known, name);
  if (found == known.end()) refuse("'{}' is unknown; {}", name, suggestion(name, known));
  return found - known.begin();
}

std::vector<Option> Option::items() const {
  if (!value.IsSequence()) refuse("this is not a list; write it like [first, second]");
  std::vector<Option> items;
  for (const YAML::Node& item : value) items.push_back({file, key, item.Mark().line + 1, item});
  return items;
}

std::vector<std::string> Option::texts() const {
  std::vector<std::string> texts;
  for (const Option& item : items()) texts.push_back(item.text());
  return texts;
}

std::vector<std::string> Option::libraries() const {
  for (const Option& item : items()) {
    const std::string name = item.text();
    if (name.empty() || name.starts_with('-') || name.find_first_of(" /") != std::string::npos)
      item.refuse("'{}' is not a name; write what follows -l, like cublas", name);
  }
  return texts();
}

std::vector<Option> Option::entries() const {
  if (!value.IsMap()) refuse("this is not a mapping; write lines like `key: value`");
  std::vector<Option> entries;
  std::set<std::string> seen;
  for (const auto& entry : value) {
    const Option option{file, clip(entry.first.Scalar(), 300), entry.first.Mark().line + 1,
                        entry.second};
    if (!seen.insert(option.key).second) option.refuse("this key appears twice; remove one");
    entries.push_back(option);
  }
  return entries;
}

std::vector<Option> Option::entries(const std::vector<std::string>& known) const {
  std::vector<Option> all = entries();
  for (const Option& option : all) {
    if (std::ranges::find(known, option.key) == known.end())
      option.refuse("unknown key; {}", suggestion(option.key, known));
  }
  return all;
}

}  // namespace cultivar
