#include "cli/config.h"

#include <yaml-cpp/yaml.h>

#include "protocol/fields.h"
#include "protocol/settings.h"
#include "support/files.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr int kDeepestKey = 2;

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
    overrides.push_back(key + "=" + node.Scalar());
    with_overrides({}, {overrides.back()});
  } catch (const InputError& error) {
    throw YAML::Exception{node.Mark(), error.what()};
  }
}

}  // namespace

std::vector<std::string> overrides_of(const Options& options) {
  std::vector<std::string> overrides;
  try {
    if (!options.config.empty()) flatten(YAML::Load(read_text(options.config)), "", 0, overrides);
  } catch (const YAML::ParserException& error) {
    throw InputError{"{}:{}: {}; correct the YAML there", options.config, error.mark.line + 1,
                     error.msg};
  } catch (const YAML::Exception& error) {
    throw InputError{"{}:{}: {}", options.config, error.mark.line + 1, error.msg};
  }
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
