#include "sandbox/warden/syscall_supervisor.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>

namespace cultivar {
namespace {

constexpr std::string_view kProcesses = "/proc/";
constexpr std::string_view kSharedMemory = "/dev/shm/";
constexpr std::size_t kLongestPath = 512;
constexpr std::size_t kMostSockets = 64;
constexpr std::size_t kMostNames = 4096;

int or_error(int status) { return status < 0 ? -errno : status; }

std::string path_in(const SyscallRequest& request, int argument) {
  std::string path = request.bytes(argument, kLongestPath);
  path.resize(path.find('\0') == std::string::npos ? 0 : path.find('\0'));
  return path;
}

/// Empty unless the path is of a file directly in /dev/shm.
std::string shared_name(const std::string& path) {
  const std::string name = path.starts_with(kSharedMemory) ? path.substr(kSharedMemory.size()) : "";
  return name.find('/') == std::string::npos && name != "." && name != ".." ? name : "";
}

/// Follows no link, and never leaves `folder`.
Descriptor open_beneath(const Descriptor& folder, const std::string& name, int flags) {
  const open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
                     .mode = (flags & O_CREAT) != 0 ? 0600U : 0U,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  return Descriptor{
      static_cast<int>(syscall(SYS_openat2, folder.get(), name.c_str(), &how, sizeof how))};
}

/// The bytes of a bind's or a connect's address. Empty unless it is an abstract one.
std::string abstract_address(const SyscallRequest& request) {
  constexpr std::size_t kName = offsetof(sockaddr_un, sun_path);
  const std::string address =
      request.bytes(1, std::min<std::size_t>(request.number(2), sizeof(sockaddr_un)));
  return address.size() > kName && address[kName] == '\0' ? address : "";
}

const sockaddr* as_address(const std::string& bytes) {
  return reinterpret_cast<const sockaddr*>(bytes.data());
}

}  // namespace

SyscallSupervisor::SyscallSupervisor(Descriptor listener, pid_t session,
                                     const fs::path& shared_memory,
                                     const std::vector<fs::path>& writable)
    : listener_{std::move(listener)},
      session_{session},
      shared_memory_{open(shared_memory.c_str(), O_PATH | O_CLOEXEC)} {
  for (const fs::path& folder : writable) {
    std::error_code missing;
    const fs::path real = fs::canonical(folder, missing);
    if (!missing) writable_.push_back(real / "");
  }
  // So that an alarm can break off a connect.
  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
}

void SyscallSupervisor::serve_one() {
  if (const SyscallRequest request{listener_}; request) request.answer(decide(request));
}

SyscallSupervisor::Answer SyscallSupervisor::decide(const SyscallRequest& request) {
  switch (request.call()) {
    case SCMP_SYS(openat):
      return open_file(request);
    case SCMP_SYS(link):
      return link_shared(request, 0, 1);
    case SCMP_SYS(linkat):
      return link_shared(request, 1, 3);
    case SCMP_SYS(unlink):
      return unlink_shared(request, 0);
    case SCMP_SYS(unlinkat):
      return unlink_shared(request, 1);
    case SCMP_SYS(chmod):
      return make_executable(request.find(AT_FDCWD, path_in(request, 0)), request.number(1));
    case SCMP_SYS(fchmod):
      return make_executable(request.find(request.number(0), ""), request.number(1));
    case SCMP_SYS(fchmodat):
      return make_executable(request.find(request.number(0), path_in(request, 1)),
                             request.number(2));
    case SCMP_SYS(kill):
    case SCMP_SYS(tgkill):
      return allow_signal(request.number(0));
    case SCMP_SYS(socket):
      return make_socket(request);
    case SCMP_SYS(bind):
      return bind_socket(request);
    case SCMP_SYS(connect):
      return connect_socket(request);
    default:
      return -ENOSYS;
  }
}

SyscallSupervisor::Answer SyscallSupervisor::open_file(const SyscallRequest& request) const {
  const std::string path = path_in(request, 1);
  if (path.starts_with(kProcesses))
    return open_process_file(request, path.substr(kProcesses.size()));
  const std::string name = shared_name(path);
  if (name.empty()) return std::nullopt;
  const int flags = request.number(2);
  const Descriptor file =
      open_beneath(shared_memory_, name, flags & (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC));
  return file ? request.give(file, (flags & O_CLOEXEC) != 0) : -errno;
}

SyscallSupervisor::Answer SyscallSupervisor::open_process_file(const SyscallRequest& request,
                                                               const std::string& path) const {
  const std::size_t slash = path.find('/');
  const int flags = request.number(2);
  if (slash == std::string::npos || (flags & O_PATH) != 0) return std::nullopt;
  if ((flags & O_ACCMODE) != O_RDONLY && !path.ends_with("/comm")) return std::nullopt;

  pid_t process = request.thread();
  if (!path.starts_with("self/") && !path.starts_with("thread-self/") &&
      std::from_chars(path.data(), &path[slash], process).ptr != &path[slash]) {
    return std::nullopt;
  }
  // In this order, a number that has passed to a stranger leads nowhere.
  const Descriptor folder = process_folder(process);
  if (getsid(process) != session_) return std::nullopt;
  const Descriptor file = open_beneath(folder, path.substr(slash + 1), flags & O_ACCMODE);
  return file ? request.give(file, (flags & O_CLOEXEC) != 0) : std::nullopt;
}

SyscallSupervisor::Answer SyscallSupervisor::link_shared(const SyscallRequest& request, int from,
                                                         int to) const {
  const std::string old_name = shared_name(path_in(request, from));
  const std::string new_name = shared_name(path_in(request, to));
  if (old_name.empty() || new_name.empty()) return std::nullopt;
  const int folder = shared_memory_.get();
  return or_error(linkat(folder, old_name.c_str(), folder, new_name.c_str(), 0));
}

SyscallSupervisor::Answer SyscallSupervisor::unlink_shared(const SyscallRequest& request,
                                                           int argument) const {
  const std::string name = shared_name(path_in(request, argument));
  if (name.empty()) return std::nullopt;
  return or_error(unlinkat(shared_memory_.get(), name.c_str(), 0));
}

/// Only the owner's right to run a file that the sandbox may write is granted. The rest seems to
/// be.
SyscallSupervisor::Answer SyscallSupervisor::make_executable(const Descriptor& file,
                                                             int mode) const {
  const fs::path opened = "/proc/self/fd/" + std::to_string(file.get());
  std::error_code error;
  const std::string real = fs::read_symlink(opened, error);
  const auto holds_it = [&](const std::string& folder) { return real.starts_with(folder); };
  if ((mode & S_IXUSR) != 0 && std::ranges::any_of(writable_, holds_it))
    fs::permissions(opened, fs::perms::owner_exec, fs::perm_options::add, error);
  return 0;
}

SyscallSupervisor::Answer SyscallSupervisor::allow_signal(pid_t process) const {
  // The session is also the only group in it.
  if (process == 0 || process == -session_ || getsid(process) == session_) return std::nullopt;
  return -ESRCH;
}

SyscallSupervisor::Answer SyscallSupervisor::make_socket(const SyscallRequest& request) {
  // The filter has already refused every other family, and datagrams.
  const int type = request.number(1);
  Descriptor made{socket(AF_UNIX, type | SOCK_CLOEXEC, 0)};
  if (!made) return -errno;
  if (sockets_.size() == kMostSockets) sockets_.pop_front();
  return request.give(sockets_.emplace_back(std::move(made)), (type & SOCK_CLOEXEC) != 0);
}

Descriptor SyscallSupervisor::take_socket(const SyscallRequest& request) {
  const ino_t wanted = request.inode(0);
  const auto found = std::ranges::find_if(sockets_, [&](const Descriptor& each) {
    struct stat status{};
    return fstat(each.get(), &status) == 0 && status.st_ino == wanted;
  });
  if (found == sockets_.end()) return {};
  Descriptor taken = std::move(*found);
  sockets_.erase(found);
  return taken;
}

SyscallSupervisor::Answer SyscallSupervisor::bind_socket(const SyscallRequest& request) {
  const Descriptor copy = take_socket(request);
  const std::string address = abstract_address(request);
  if (!copy || address.empty() || bound_.size() == kMostNames) return std::nullopt;
  if (bind(copy.get(), as_address(address), address.size()) != 0) return -errno;
  bound_.insert(address);
  return 0;
}

SyscallSupervisor::Answer SyscallSupervisor::connect_socket(const SyscallRequest& request) {
  const Descriptor copy = take_socket(request);
  const std::string address = abstract_address(request);
  if (address.empty()) return -ENOENT;
  if (!copy || !bound_.contains(address)) return -ECONNREFUSED;
  // A listener that never accepts must not hold up the warden.
  alarm(1);
  const int connected = or_error(connect(copy.get(), as_address(address), address.size()));
  alarm(0);
  if (connected < 0) return connected;
  // The name may have been given up, and taken by a stranger.
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(copy.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  if (getsid(peer.pid) == session_) return 0;
  shutdown(copy.get(), SHUT_RDWR);
  return -ECONNREFUSED;
}

}  // namespace cultivar
