#include "support/installation.h"

#include <cstdlib>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

fs::path helper_folder() { return installation_root() / "libexec" / "cultivar"; }

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::string_view version() { return CULTIVAR_VERSION; }

fs::path installation_root() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path above = folder.parent_path();
  return above.filename() == "libexec" ? above.parent_path() : above;
}

fs::path helper_path(std::string_view name) {
  fs::path path = helper_folder() / name;
  if (!fs::exists(path)) {
    throw Unavailable{"{} is missing; keep bin/ and libexec/ together, or build Cultivar again",
                      path.string()};
  }
  return path;
}

std::optional<fs::path> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) {
    return is_program(name) ? std::optional{fs::absolute(name)} : std::nullopt;
  }
  if (is_program(helper_folder() / name)) return helper_folder() / name;
  const std::string folders = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    if (is_program(fs::path{folder} / name)) return fs::absolute(fs::path{folder} / name);
  }
  return std::nullopt;
}

fs::path cache_folder(std::string_view configured) {
  if (!configured.empty()) return configured;
  if (const auto base = environment_variable("XDG_CACHE_HOME")) return fs::path{*base} / "cultivar";
  if (const auto home = environment_variable("HOME")) return fs::path{*home} / ".cache/cultivar";
  throw InputError{
      "HOME is not set, so builds have no place; name one with --set worker.cache=DIR"};
}

fs::path data_folder() {
  if (const auto base = environment_variable("XDG_DATA_HOME")) return fs::path{*base} / "cultivar";
  const auto home = environment_variable("HOME");
  return home ? fs::path{*home} / ".local/share/cultivar" : fs::path{};
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace cultivar
