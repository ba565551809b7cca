#include "support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/error.h"
#include "support/installation.h"

namespace cultivar {
namespace {

constexpr int kSignalBase = 128;
constexpr off_t kKeptOutputBytes = 1 << 20;
/// A warden takes it as the order to kill all that it watches.
constexpr int kWardensSignal = SIGTERM;

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void limit(int resource, std::uint64_t most) {
  rlimit bounds{};
  getrlimit(resource, &bounds);
  bounds.rlim_cur = bounds.rlim_max = std::min<rlim_t>(bounds.rlim_max, most);
  setrlimit(resource, &bounds);
}

/// Makes `descriptors` 0, 1, 2, ... and closes the rest. It is safe between fork and exec.
void renumber(std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  for (int& number : descriptors) number = fcntl(number, F_DUPFD, count);
  for (int i = 0; i < count; ++i) dup2(descriptors[i], i);
  closefrom(count);
}

/// Runs between fork and exec, where another thread may have held any lock: nothing here allocates.
[[noreturn]] void become(const Command& command, char* const* arguments, char* const* environment,
                         std::vector<int>& descriptors, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, command.warded ? kWardensSignal : SIGKILL);
  if (getppid() != parent) _exit(127);
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  renumber(descriptors);

  const Limits& limits = command.limits;
  limit(RLIMIT_CORE, 0);
  if (limits.memory_bytes != 0) limit(RLIMIT_DATA, limits.memory_bytes);
  if (limits.file_bytes != 0) limit(RLIMIT_FSIZE, limits.file_bytes);
  if (limits.niceness != 0) setpriority(PRIO_PROCESS, 0, limits.niceness);

  if (command.folder.empty() || chdir(command.folder.c_str()) == 0) {
    execve(arguments[0], arguments, environment);
  }
  const char* program = arguments[0];
  for (const char* part : {"cannot run ", program, ": ", strerrordesc_np(errno)}) {
    if (write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
  }
  _exit(127);
}

std::string read_range(const Descriptor& file, std::size_t from, std::size_t count) {
  std::string bytes(count, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), count, static_cast<off_t>(from));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

off_t size_of(const Descriptor& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status.st_size;
}

/// The file keeps its size, so a limit on that still holds.
void free_middle(const Descriptor& output) {
  const off_t middle = size_of(output) - (2 * kKeptOutputBytes);
  if (middle > 0)
    fallocate(output.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kKeptOutputBytes, middle);
}

}  // namespace

std::vector<std::string> inherited(const std::vector<std::string>& names) {
  std::vector<std::string> variables;
  for (const std::string& name : names) {
    if (const auto value = environment_variable(name)) variables.push_back(name + "=" + *value);
  }
  return variables;
}

Exit Exit::of(int status) {
  return {WIFEXITED(status) ? WEXITSTATUS(status) : kSignalBase + WTERMSIG(status)};
}

std::string Exit::describe() const {
  const char* name = code > kSignalBase ? sigabbrev_np(code - kSignalBase) : nullptr;
  if (name == nullptr) return fmt::format("exited with code {}", code);
  return fmt::format("was ended by SIG{} ({})", name, sigdescr_np(code - kSignalBase));
}

Process::Process(const Command& command) : output_{memory_file("output")}, warded_{command.warded} {
  fcntl(output_.get(), F_SETFL, O_APPEND);
  const Descriptor nothing{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  std::vector<int> descriptors{nothing.get(), output_.get(), output_.get()};
  descriptors.insert(descriptors.end(), command.descriptors.begin(), command.descriptors.end());
  std::vector<std::string> words = command.arguments;
  if (warded_) words.insert(words.begin(), helper_path("cultivar-warden"));
  const std::vector<char*> arguments = c_strings(words);
  const std::vector<char*> environment = c_strings(command.environment);

  // Blocked, the order waits for the warden. Otherwise a handler of ours could take it first.
  sigset_t held;
  sigset_t usual;
  sigemptyset(&held);
  if (warded_) sigaddset(&held, kWardensSignal);
  pthread_sigmask(SIG_BLOCK, &held, &usual);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) become(command, arguments.data(), environment.data(), descriptors, parent);
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (pid_ < 0) {
    throw Unavailable{"cannot start {}: {}; free some memory or raise the process limit",
                      command.arguments[0], system_message()};
  }
  // Both sides do this, so the group exists whichever of them runs first.
  setpgid(pid_, pid_);
}

Process::~Process() {
  if (exit_) return;
  signal(SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<Exit> Process::wait(Seconds patience) {
  free_middle(output_);
  const Instant deadline = now() + patience;
  for (Seconds pause{100e-6}; !exit_; pause = std::min(pause * 2, Seconds{5e-3})) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      exit_ = Exit::of(status);
    } else if (now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  return exit_;
}

void Process::signal(int number) const {
  if (!exit_) kill(-pid_, warded_ && number == SIGKILL ? kWardensSignal : number);
}

std::string Process::output(std::size_t limit) const {
  const auto size = static_cast<std::size_t>(size_of(output_));
  if (size <= limit) return read_range(output_, 0, size);
  return fmt::format("{}\n[...]\n{}", read_range(output_, 0, limit / 2),
                     read_range(output_, size - (limit / 2), limit / 2));
}

Finished run_command(const Command& command, Seconds timeout, const std::stop_token& stop) {
  Process process{command};
  const Instant deadline = now() + timeout;
  std::optional<Exit> exit;
  while (!exit && now() < deadline && !stop.stop_requested()) exit = process.wait(Seconds{0.1});
  return {exit, process.output()};
}

}  // namespace cultivar
