#include "support/nursery.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "support/error.h"
#include "support/passing.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A request's descriptors are the proxy's own first few, its lifeline, then these. Its text is the
/// proxy's folder, then its arguments.
constexpr std::size_t kInherited = 4;
constexpr std::array kNamespaces{"net", "ipc", "uts", "pid", "mnt"};
constexpr std::size_t kFirstNamespace = kInherited + 1;

std::string namespace_path(const char* kind) { return std::string{"/proc/self/ns/"} + kind; }

bool is_own(const Descriptor& space, const char* kind) {
  struct stat theirs{};
  struct stat ours{};
  return fstat(space.get(), &theirs) == 0 && stat(namespace_path(kind).c_str(), &ours) == 0 &&
         theirs.st_ino == ours.st_ino;
}

bool join_namespaces(const std::vector<Descriptor>& request) {
  std::vector<int> foreign;
  for (std::size_t i = 0; i < kNamespaces.size(); ++i) {
    const Descriptor& space = request[kFirstNamespace + i];
    if (!is_own(space, kNamespaces[i])) foreign.push_back(space.get());
  }
  if (foreign.empty()) return true;
  // Not the proxy's own user namespace, which bubblewrap may have nested one deeper.
  const Descriptor owner{ioctl(request.back().get(), NS_GET_USERNS)};
  if (!owner) return false;
  if (!is_own(owner, "user")) foreign.insert(foreign.begin(), owner.get());
  return std::ranges::all_of(foreign, [](int space) { return setns(space, 0) == 0; });
}

bool drop_capabilities() {
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return syscall(SYS_capset, &header, none.data()) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

/// Stays outside the child's view, and tells the proxy how it ended.
[[noreturn]] void watch_over(pid_t child, const Descriptor& lifeline) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    pollfd proxy_gone{lifeline.get(), 0, 0};
    if (poll(&proxy_gone, 1, 10) > 0) kill(child, SIGKILL);
  }
  const Exit exit = Exit::of(status);
  send(lifeline.get(), &exit, sizeof exit, MSG_NOSIGNAL);
  _exit(0);
}

/// Returns only in the child.
void adopt(std::vector<Descriptor> request, const std::string& folder) {
  const bool joined = request.size() == kFirstNamespace + kNamespaces.size() &&
                      join_namespaces(request) && drop_capabilities() && chdir(folder.c_str()) == 0;
  // Only a new process is in the new PID namespace.
  const pid_t child = joined ? fork() : -1;
  if (child < 0) _exit(1);
  if (child > 0) {
    const Descriptor lifeline = std::move(request[kInherited]);
    request.clear();
    watch_over(child, lifeline);
  }
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::vector<int> kept(kInherited);
  for (std::size_t i = 0; i < kInherited; ++i) kept[i] = dup(request[i].get());
  request.clear();
  renumber(kept);
}

}  // namespace

std::pair<Descriptor, Descriptor> make_nursery_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Unavailable{"cannot open a socket pair: {}; raise the open-file limit", system_message()};
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

std::vector<std::string> run_nursery(Descriptor socket) {
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  std::vector<char> text(1 << 16);
  while (true) {
    std::vector<Descriptor> request;
    const ssize_t size = receive_with(socket, text, request);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) _exit(0);
    if (fork() != 0) continue;

    socket = Descriptor{};
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    const auto words = split({text.data(), static_cast<std::size_t>(size)}, '\0');
    adopt(std::move(request), std::string{words[0]});
    return {words.begin() + 1, words.end()};
  }
}

std::optional<Exit> await_adoptee(Descriptor nursery, const std::vector<std::string>& arguments) {
  auto [lifeline, far_end] = make_nursery_sockets();
  std::vector<int> descriptors{0, 1, 2, 3, far_end.get()};
  std::vector<Descriptor> spaces;
  for (const char* kind : kNamespaces) {
    descriptors.push_back(spaces.emplace_back(open(namespace_path(kind).c_str(), O_RDONLY)).get());
  }
  std::string text = fs::current_path();
  for (const std::string& argument : arguments) text += '\0' + argument;
  const bool sent = send_with(nursery, text, descriptors) > 0;
  // The child will share this sandbox, and must find no way to the nursery in it.
  nursery = Descriptor{};
  far_end = Descriptor{};

  Exit exit;
  if (!sent || recv(lifeline.get(), &exit, sizeof exit, 0) != sizeof exit) return std::nullopt;
  return exit;
}

}  // namespace cultivar
