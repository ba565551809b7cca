#include "fitness/build/installed_libraries.h"

#include <sys/utsname.h>

#include <fstream>
#include <optional>
#include <sstream>

#include "support/text.h"
#include "tasks/kernel/libraries.h"

namespace cultivar {
namespace {

struct Home {
  fs::path include;
  fs::path lib;
  fs::path packages;  ///< If it is one of Python's, those that it may load.
};

std::vector<Home> homes_of(const fs::path& nvcc, const std::vector<fs::path>& include,
                           const std::vector<std::string>& module_path) {
  std::vector<Home> homes;
  homes.reserve(include.size());
  for (const fs::path& folder : include)
    homes.push_back({folder, (folder / "../lib").lexically_normal()});
  const fs::path toolkit = nvcc.parent_path().parent_path();
  utsname system{};
  uname(&system);
  const std::string triplet = std::string{system.machine} + "-linux-gnu";
  homes.insert(homes.end(), {{toolkit / "include", toolkit / "lib64"},
                             {"/usr/include", "/usr/lib/" + triplet},
                             {"/usr/include/" + triplet, "/usr/lib/" + triplet}});
  for (const fs::path folder : module_path) {
    const fs::path packages = folder / "nvidia";
    homes.push_back({packages / "cudnn/include", packages / "cudnn/lib", packages});
  }
  return homes;
}

/// "13.1". Empty if the header does not say.
std::string version_in(const fs::path& header, std::string_view macros) {
  std::ifstream file{header};
  std::map<std::string, std::string> values;
  for (std::string line; std::getline(file, line) && values.size() < 2;) {
    std::string directive;
    std::string name;
    std::string value;
    std::istringstream{line} >> directive >> name >> value;
    for (const char* part : {"MAJOR", "MINOR"}) {
      if (directive == "#define" && name == std::string{macros} + part) values[part] = value;
    }
  }
  return values.size() == 2 ? values["MAJOR"] + "." + values["MINOR"] : "";
}

/// A package of Python's has only the name with a version.
std::optional<std::string> file_of(std::string_view link, const fs::path& folder) {
  std::optional<std::string> shortest;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator{folder, missing}) {
    const std::string name = entry.path().filename();
    if (name.starts_with(fmt::format("lib{}.so", link)) && (!shortest || name < *shortest))
      shortest = name;
  }
  return shortest;
}

}  // namespace

InstalledLibraries InstalledLibraries::find(const fs::path& nvcc,
                                            const std::vector<fs::path>& include,
                                            const std::vector<std::string>& module_path) {
  InstalledLibraries found;
  const std::vector<Home> homes = homes_of(nvcc, include, module_path);
  for (const CudaLibrary& library : kCudaLibraries) {
    for (const Home& home : homes) {
      const std::string version =
          version_in(home.include / library.version_header, library.version_macros);
      if (version.empty()) continue;
      if (!library.link.empty()) {
        const std::optional<std::string> file = file_of(library.link, home.lib);
        if (!file) continue;
        found.arguments[std::string{library.link}] = {"-I" + home.include.string(),
                                                      "-Xlinker=" + (home.lib / *file).string(),
                                                      "-Xlinker=-rpath=" + home.lib.string()};
        found.readable.push_back(home.packages.empty() ? home.lib : home.packages);
      }
      found.versions[std::string{library.name}] = version;
      break;
    }
  }
  return found;
}

}  // namespace cultivar
