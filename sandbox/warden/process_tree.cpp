#include "sandbox/warden/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysinfo.h>

#include <array>
#include <map>
#include <memory>

#include "support/text.h"

namespace cultivar {
namespace {

/// Of /proc/PID/stat, counted from the first field after the name.
enum Field { kParent = 1, kThreads = 17 };

struct Member {
  pid_t process;
  int threads;
};

int threads_on_host() {
  struct sysinfo host{};
  sysinfo(&host);
  return host.procs;
}

int number_in(std::string_view text) { return static_cast<int>(parse_number(text).value_or(0)); }

std::multimap<pid_t, Member> by_parent(const Descriptor& processes) {
  std::multimap<pid_t, Member> members;
  const auto close_folder = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> listing{
      fdopendir(openat(processes.get(), ".", O_RDONLY | O_CLOEXEC)), close_folder};
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const pid_t process = number_in(entry->d_name);
    if (process == 0) continue;
    const std::string path = std::to_string(process) + "/stat";
    const Descriptor file{openat(processes.get(), path.c_str(), O_RDONLY | O_CLOEXEC)};
    std::array<char, 1024> bytes{};
    if (read(file.get(), bytes.data(), bytes.size() - 1) <= 0) continue;
    // A name may hold anything, brackets included.
    const std::string_view line{bytes.data()};
    const auto fields = split(trim(line.substr(line.rfind(')') + 1)), ' ');
    if (fields.size() <= kThreads) continue;
    members.emplace(number_in(fields[kParent]), Member{process, number_in(fields[kThreads])});
  }
  return members;
}

}  // namespace

ProcessTree::ProcessTree()
    : processes_{open("/proc", O_PATH | O_CLOEXEC)}, fewest_on_host_{threads_on_host()} {
  std::array<char, 16> self{};
  if (readlinkat(processes_.get(), "self", self.data(), self.size() - 1) <= 0 ||
      number_in(self.data()) != getpid()) {
    processes_ = {};
  }
}

ProcessTree::Family ProcessTree::descendants() const {
  std::multimap<pid_t, Member> members = by_parent(processes_);
  Family family;
  const auto adopt_children_of = [&](pid_t parent) {
    while (const auto child = members.extract(parent)) {
      family.processes.push_back(child.mapped().process);
      family.threads += child.mapped().threads;
    }
  };
  adopt_children_of(getpid());
  for (std::size_t next = 0; next < family.processes.size();)
    adopt_children_of(family.processes[next++]);
  return family;
}

bool ProcessTree::exceeds(int most) {
  const int on_host = threads_on_host();
  fewest_on_host_ = std::min(fewest_on_host_, on_host);
  // Half, since others may have been ending theirs meanwhile.
  if (on_host - fewest_on_host_ <= (most - counted_) / 2) return false;
  fewest_on_host_ = on_host;
  counted_ = descendants().threads;
  return counted_ > most;
}

}  // namespace cultivar
