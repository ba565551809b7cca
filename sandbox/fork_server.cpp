#include "sandbox/fork_server.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "sandbox/warden/warden.h"
#include "support/descriptor_passing.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A request's descriptors are the proxy's own first few, its lifeline, then these. Its text is the
/// proxy's folder, its policy, its niceness, then its arguments.
constexpr int kInherited = 4;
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

/// Returns only in the child.
void adopt(std::vector<Descriptor> request, const std::string& folder, std::string_view policy) {
  // The fork server's group is killed with it, and a warden must live to clear up.
  setpgid(0, 0);
  if (request.size() != kFirstNamespace + kNamespaces.size()) _exit(1);
  // They came while the fork server's own 0 to 3 were open, so none has one of those numbers.
  for (int i = 0; i < kInherited; ++i) dup2(request[i].get(), i);
  ProcessTree tree;
  if (!join_namespaces(request) || !drop_capabilities() || chdir(folder.c_str()) != 0) _exit(1);
  const Descriptor lifeline = std::move(request[kInherited]);
  request.clear();
  try {
    // Only a new process is in the new PID namespace.
    const auto exit = fork_ward(WardenPolicy::parse(policy), kInherited, std::move(tree), lifeline);
    if (!exit) return;
    send(lifeline.get(), &*exit, sizeof *exit, MSG_NOSIGNAL);
    _exit(0);
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

}  // namespace

std::vector<std::string> run_fork_server(Descriptor socket) {
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  std::vector<char> text(1 << 16);
  while (true) {
    std::vector<Descriptor> request;
    const ssize_t size = receive_with(socket, text, request);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) _exit(0);
    if (fork() != 0) continue;

    socket = Descriptor{};
    const auto words = split({text.data(), static_cast<std::size_t>(size)}, '\0');
    setpriority(PRIO_PROCESS, 0, static_cast<int>(parse_number(words.at(2)).value_or(0)));
    adopt(std::move(request), std::string{words.at(0)}, words.at(1));
    return {words.begin() + 3, words.end()};
  }
}

std::optional<Exit> await_adoptee(Descriptor fork_server,
                                  const std::vector<std::string>& arguments) {
  auto [lifeline, far_end] = make_packet_sockets();
  std::vector<int> descriptors{0, 1, 2, 3, far_end.get()};
  std::vector<Descriptor> spaces;
  for (const char* kind : kNamespaces) {
    descriptors.push_back(spaces.emplace_back(open(namespace_path(kind).c_str(), O_RDONLY)).get());
  }
  std::string text = fs::current_path();
  text += '\0' + environment_variable(WardenPolicy::kVariable).value_or("");
  text += '\0' + std::to_string(getpriority(PRIO_PROCESS, 0));
  for (const std::string& argument : arguments) text += '\0' + argument;
  const bool sent = send_with(fork_server, text, descriptors) > 0;
  // The child will share this sandbox, and must find no way to the fork server in it.
  fork_server = Descriptor{};
  far_end = Descriptor{};

  Exit exit;
  if (!sent || recv(lifeline.get(), &exit, sizeof exit, 0) != sizeof exit) return std::nullopt;
  return exit;
}

}  // namespace cultivar
