#include "cli/config.h"

#include <yaml-cpp/yaml.h>

#include "protocol/settings.h"
#include "support/error.h"

namespace cultivar {
namespace {

constexpr int kDeepestKey = 2;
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

}  // namespace cultivar
