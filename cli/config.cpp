#include "cli/config.h"

#include <yaml-cpp/yaml.h>

#include <map>
#include <mutex>

#include "protocol/fields.h"
#include "protocol/settings.h"
#include "support/files.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr int kDeepestKey = 2;
constexpr std::size_t kMostBytes = 64 << 10;
/// Aliases could make millions of a small file.
constexpr std::size_t kMostSettings = 1000;

void flatten(const YAML::Node& node, const std::string& key, int depth,
             std::vector<std::string>& overrides) {
  if (node.IsMap() && depth < kDeepestKey) {
    for (const auto& entry : node) {
      flatten(entry.second, (key.empty() ? "" : key + ".") + entry.first.Scalar(), depth + 1,
              overrides);
    }
    return;
  }
  // An empty file, or a section whose settings are all commented out.
  if (node.IsNull() && key.find('.') == std::string::npos) return;
  try {
    if (!node.IsScalar() || key.empty()) {
      throw InputError{
          "{} is not KEY: VALUE; write sections of single values, like search: {{islands: 2}}",
          key.empty() ? "this" : key};
    }
    if (overrides.size() == kMostSettings)
      throw InputError{"there are over {} settings; give each one once", kMostSettings};
    overrides.push_back(key + "=" + node.Scalar());
    with_overrides({}, {overrides.back()});
  } catch (const InputError& error) {
    throw YAML::Exception{node.Mark(), error.what()};
  }
}

/// A command asks for its settings many times, and a pipe gives them only once.
std::vector<std::string> overrides_in_file(const std::string& file) {
  static std::mutex mutex;
  static std::map<std::string, std::vector<std::string>> read;
  const std::scoped_lock lock{mutex};
  if (!read.contains(file)) read.emplace(file, overrides_in(read_text(file, kMostBytes), file));
  return read.at(file);
}

}  // namespace

std::vector<std::string> overrides_in(const std::string& yaml, const std::string& file) {
  std::vector<std::string> overrides;
  try {
    flatten(YAML::Load(yaml), "", 0, overrides);
  } catch (const YAML::ParserException& error) {
    throw InputError{"{}:{}: {}; correct the YAML there", file, error.mark.line + 1, error.msg};
  } catch (const YAML::Exception& error) {
    throw InputError{"{}:{}: {}", file, error.mark.line + 1, error.msg};
  }
  return overrides;
}

std::vector<std::string> overrides_of(const Options& options) {
  std::vector<std::string> overrides;
  if (!options.config.empty()) overrides = overrides_in_file(options.config);
  with_overrides({}, options.overrides);
  overrides.insert(overrides.end(), options.overrides.begin(), options.overrides.end());
  if (!options.priority.empty()) overrides.push_back("search.priority=" + options.priority);
  if (!options.rules.empty()) overrides.push_back("judge.rules=" + options.rules);
  return overrides;
}

std::vector<std::string> lasting_overrides_of(const Options& options) {
  std::vector<std::string> overrides = overrides_of(options);
  const Record<Settings> settings = with_overrides({}, overrides);
  std::vector<std::string> folders;
  for (const std::string_view folder : split(view(settings->getSkills().getFolders()), ':')) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder));
  }
  if (!folders.empty()) overrides.push_back("skills.folders=" + join(folders, ":"));
  if (const std::string_view learned = view(settings->getSkills().getLearned()); !learned.empty())
    overrides.push_back("skills.learned=" + fs::absolute(learned).string());
  return overrides;
}

Record<Settings> settings_of(const Options& options) {
  return with_overrides(default_settings(), overrides_of(options));
}

}  // namespace cultivar
