#include "support/host_resources.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

#include "support/files.h"

namespace cultivar {
namespace {

/// The number that follows this word in a file.
std::optional<std::uint64_t> number_after(std::string_view wanted, const fs::path& path) {
  std::ifstream file{path};
  for (std::string word; !wanted.empty() && file >> word && word != wanted;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional{number} : std::nullopt;
}

}  // namespace

unsigned usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

std::uint64_t available_memory() {
  std::uint64_t available = number_after("MemAvailable:", "/proc/meminfo").value_or(0) << 10;
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    fs::path group = "/sys/fs";
    for (const fs::path& part : fs::path{"cgroup" + line.substr(3)}) {
      const auto most = number_after("", (group /= part) / "memory.max");
      const std::uint64_t used = number_after("anon", group / "memory.stat").value_or(0);
      if (most) available = std::min(available, *most - std::min(*most, used));
    }
  }
  return available;
}

}  // namespace cultivar
