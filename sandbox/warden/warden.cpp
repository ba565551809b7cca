#include "sandbox/warden/warden.h"

#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <memory>
#include <tuple>

#include "sandbox/warden/filter.h"
#include "sandbox/warden/landlock.h"
#include "sandbox/warden/syscall_supervisor.h"
#include "support/descriptor_passing.h"
#include "support/error.h"

namespace cultivar {
namespace {

constexpr int kGlanceMilliseconds = 50;
constexpr Seconds kBetweenWeighings{1};
/// A process that is stuck in a driver does not die, and must not hold up whoever waits for us.
constexpr Seconds kDeathPatience{10};
constexpr std::uint64_t kLeastEntryBytes = 4096;

void say(std::string line) {
  line += '\n';
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

/// What stands in for /tmp and /dev/shm.
struct Scratch {
  explicit Scratch(const WardenPolicy& policy) {
    if (!policy.temporary.empty()) files.emplace(policy.temporary);
    if (policy.landlock_abi > 0 && policy.access.delegates) shared_memory.emplace(policy.temporary);
  }

  std::optional<TempDir> files;
  std::optional<TempDir> shared_memory;
};

void replace_variable(const char* name, const fs::path& value) {
  // It may have been given twice.
  unsetenv(name);
  setenv(name, value.c_str(), 1);
}

/// Runs in the child.
void confine_self(const WardenPolicy& policy, const Scratch& scratch, const Descriptor& to_warden) {
  setsid();
  Access access = policy.access;
  if (scratch.files) {
    const fs::path& folder = scratch.files->path();
    access.writable.push_back(folder);
    replace_variable("TMPDIR", folder);
    if (getenv("HOME") != nullptr) replace_variable("HOME", folder);
    if (policy.starts_in_scratch) fs::current_path(folder);
  }
  if (policy.landlock_abi > 0 && !drop_capabilities())
    throw Unavailable{"cannot give up privileges: {}", system_message()};
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (policy.landlock_abi == 0) {
    if (access.network) restrict_to_internet();
    return;
  }
  restrict_files(access, policy.landlock_abi);
  const Descriptor listener = restrict_calls(policy.landlock_abi, access);
  if (listener) send_with(to_warden, "!", {listener.get()});
}

class Watch {
 public:
  Watch(pid_t ward, Descriptor signals, ProcessTree tree, const Scratch& scratch)
      : ward_{ward}, signals_{std::move(signals)}, tree_{std::move(tree)}, scratch_{scratch} {}

  void await_supervisor(const Descriptor& from_ward, const Access& access) {
    std::array<char, 1> byte{};
    std::vector<Descriptor> listener;
    receive_with(from_ward, byte, listener);
    // It opens files for the ward, so it may have no power that the ward lacks.
    if (!listener.empty() && drop_capabilities())
      supervisor_.emplace(std::move(listener[0]), ward_, scratch_.shared_memory->path(),
                          access.writable);
  }

  /// Returns once the ward has ended, or has to.
  void keep(const Descriptor& lifeline) {
    while (!exit_ && within_limits()) {
      std::array<pollfd, 3> events{{{signals_.get(), POLLIN, 0},
                                    {lifeline.get(), 0, 0},
                                    {supervisor_ ? supervisor_->descriptor() : -1, POLLIN, 0}}};
      poll(events.data(), events.size(), kGlanceMilliseconds);
      const auto [signal, hang_up, call] = events;
      if (hang_up.revents != 0 || (signal.revents != 0 && next_signal() != SIGCHLD)) return;
      if (signal.revents != 0) reap();
      if ((call.revents & POLLIN) != 0) supervisor_->serve_one();
    }
  }

  Exit end_all() {
    // It may have no group yet, and then it has no child either.
    if (!exit_) kill(ward_, SIGKILL);
    kill(-ward_, SIGKILL);
    for (const Instant deadline = now() + kDeathPatience; reap() && now() < deadline;) {
      pollfd death{signals_.get(), POLLIN, 0};
      if (poll(&death, 1, kGlanceMilliseconds) > 0) {
        next_signal();
        continue;
      }
      // Only a command with no sandbox can have left the group.
      for (const pid_t stray : tree_.descendants().processes) kill(stray, SIGKILL);
    }
    return exit_.value_or(Exit::of(SIGKILL));
  }

 private:
  int next_signal() const {
    signalfd_siginfo signal{};
    std::ignore = read(signals_.get(), &signal, sizeof signal);
    return static_cast<int>(signal.ssi_signo);
  }

  /// Whether any child is left. Orphans become children.
  bool reap() {
    while (true) {
      int status = 0;
      const pid_t child = waitpid(-1, &status, WNOHANG);
      if (child <= 0) return child == 0;
      if (child == ward_) exit_ = Exit::of(status);
    }
  }

  bool within_limits() {
    if (tree_.exceeds(most_threads_)) {
      say(fmt::format("error: it was stopped for having over {} processes and threads",
                      most_threads_));
      return false;
    }
    if (now() - weighed_ < kBetweenWeighings) return true;
    const bool overfull = (scratch_.files && is_overfull(scratch_.files->path())) ||
                          (scratch_.shared_memory && is_overfull(scratch_.shared_memory->path()));
    weighed_ = now();
    if (overfull) {
      say(fmt::format("error: it was stopped for keeping over {} MiB of temporary files",
                      kScratchBytes >> 20));
    }
    return !overfull;
  }

  pid_t ward_;
  Descriptor signals_;
  ProcessTree tree_;
  const Scratch& scratch_;
  int most_threads_ = most_threads();
  Instant weighed_ = now();
  std::optional<SyscallSupervisor> supervisor_;
  std::optional<Exit> exit_;
};

}  // namespace

bool is_overfull(const fs::path& folder) {
  std::uint64_t bytes = 0;
  std::error_code gone;
  for (fs::recursive_directory_iterator
           entry{folder, fs::directory_options::skip_permission_denied, gone},
       end;
       !gone && entry != end && bytes <= kScratchBytes; entry.increment(gone)) {
    struct stat file{};
    lstat(entry->path().c_str(), &file);
    bytes += std::max<std::uint64_t>(file.st_blocks * S_BLKSIZE, kLeastEntryBytes);
  }
  return bytes > kScratchBytes;
}

int most_threads() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return 512 + (16 * (known ? CPU_COUNT(&allowed) : CPU_SETSIZE));
}

std::optional<Exit> fork_ward(const WardenPolicy& policy, int passed, ProcessTree tree,
                              const Descriptor& lifeline) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  Descriptor signals{signalfd(-1, &awaited, SFD_CLOEXEC)};
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  auto scratch = std::make_unique<Scratch>(policy);
  auto [from_ward, to_warden] = make_packet_sockets();
  const pid_t ward = signals ? fork() : -1;
  if (ward < 0) {
    throw Unavailable{"cannot start a process: {}; free some memory or raise the process limit",
                      system_message()};
  }
  if (ward == 0) {
    sigprocmask(SIG_UNBLOCK, &awaited, nullptr);
    // The folders are the warden's to remove.
    confine_self(policy, *scratch.release(), to_warden);
    return std::nullopt;
  }

  // The ward may fill the output that both write to.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  for (int number = STDERR_FILENO + 1; number < passed; ++number) close(number);
  to_warden = {};
  Watch watch{ward, std::move(signals), std::move(tree), *scratch};
  if (scratch->shared_memory) watch.await_supervisor(from_ward, policy.access);
  watch.keep(lifeline);
  return watch.end_all();
}

bool drop_capabilities() {
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return syscall(SYS_capset, &header, none.data()) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

void give_up(std::string_view cause) {
  say(fmt::format("cultivar-warden: {}", cause));
  _exit(127);
}

}  // namespace cultivar
