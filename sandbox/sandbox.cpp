#include "sandbox/sandbox.h"

#include <algorithm>
#include <array>
#include <climits>
#include <mutex>

#include "sandbox/warden/landlock.h"
#include "sandbox/warden/warden.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Arguments = std::vector<std::string>;

constexpr std::array kSystem{"/usr",
                             "/sys",
                             "/etc/alternatives",
                             "/etc/ld.so.cache",
                             "/etc/ld.so.conf",
                             "/etc/ld.so.conf.d"};
/// On most systems, these lead into /usr.
constexpr std::array kSystemLinks{"/bin", "/sbin", "/lib", "/lib64"};
/// What it takes to find a host by its name, and to trust it. Private keys lie beside some.
constexpr std::array kForNetwork{
    "/etc/ca-certificates", "/etc/gai.conf",     "/etc/group",        "/etc/hosts",
    "/etc/nsswitch.conf",   "/etc/passwd",       "/etc/pki/ca-trust", "/etc/pki/tls/certs",
    "/etc/resolv.conf",     "/etc/ssl/cert.pem", "/etc/ssl/certs",    "/etc/ssl/openssl.cnf"};

void mount(Arguments& arguments, const char* how, const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) arguments.insert(arguments.end(), {how, path, path});
}

void mount_system(Arguments& arguments) {
  mount(arguments, "--ro-bind-try", {kSystem.begin(), kSystem.end()});
  for (const char* folder : kSystemLinks) {
    if (fs::is_symlink(folder)) {
      arguments.insert(arguments.end(), {"--symlink", fs::read_symlink(folder), folder});
    } else {
      mount(arguments, "--ro-bind-try", {folder});
    }
  }
  arguments.insert(arguments.end(), {"--proc", "/proc", "--dev", "/dev"});
  for (const char* folder : {"/tmp", "/dev/shm"}) {
    arguments.insert(arguments.end(), {"--size", std::to_string(kScratchBytes), "--tmpfs", folder});
  }
}

/// The paths that /usr does not already show. Mounting over a link there would fail.
std::vector<fs::path> outside_system(std::vector<fs::path> paths) {
  std::erase_if(paths, [](const fs::path& path) {
    const std::string folder = path.string() + "/";
    return path == "/" || folder.starts_with("/usr/") || folder.starts_with("/lib/") ||
           folder.starts_with("/lib64/") || folder.starts_with("/bin/");
  });
  return paths;
}

/// It stays in the session that its warden makes, which has no terminal, and so in the group that
/// its warden kills.
Arguments bubblewrap_for(const fs::path& bwrap, const fs::path& folder, const Access& access) {
  Arguments arguments{bwrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"};
  mount_system(arguments);
  if (access.network) {
    arguments.emplace_back("--share-net");
    mount(arguments, "--ro-bind-try", {kForNetwork.begin(), kForNetwork.end()});
  }
  mount(arguments, "--ro-bind-try", outside_system(access.readable));
  mount(arguments, "--bind-try", access.writable);
  mount(arguments, "--dev-bind-try", access.devices);
  arguments.insert(arguments.end(), {"--remount-ro", "/dev", "--remount-ro", "/", "--chdir",
                                     folder.empty() ? "/tmp" : folder, "--"});
  return arguments;
}

/// If it is missing, whatever first needs it says so.
fs::path temporary_folder() {
  return fs::absolute(environment_variable("TMPDIR").value_or("/tmp"));
}

Access with_system(Access access) {
  std::erase(access.readable, "/");
  access.readable.insert(access.readable.end(), kSystem.begin(), kSystem.end());
  access.readable.insert(access.readable.end(), kSystemLinks.begin(), kSystemLinks.end());
  if (access.network)
    access.readable.insert(access.readable.end(), kForNetwork.begin(), kForNetwork.end());
  return access;
}

}  // namespace

Sandbox Sandbox::named(std::string_view choice) {
  // Every program that runs foreign code comes by here first.
  TempDir::sweep(temporary_folder());
  std::vector<std::string> causes;
  try {
    if (choice != "landlock") return bubblewrap();
  } catch (const Unavailable& error) {
    causes.emplace_back(error.what());
  }
  try {
    if (choice != "bubblewrap") {
      Sandbox fallback = landlock(INT_MAX);
      static std::once_flag said;
      if (!causes.empty())
        std::call_once(said, log_line, "bubblewrap cannot start here, so the sandbox is Landlock");
      return fallback;
    }
  } catch (const Unavailable& error) {
    causes.emplace_back(error.what());
  }
  throw Unavailable{
      "cannot sandbox generated code. {}. Or else {}pass --no-sandbox to run that code unconfined",
      join(causes, ". "), choice == "auto" ? "" : "try --set worker.sandbox=auto, or "};
}

Sandbox Sandbox::bubblewrap() {
  const auto program = find_program("bwrap");
  if (!program) throw Unavailable{"bwrap is not on PATH; install bubblewrap"};
  Sandbox sandbox;
  sandbox.kind_ = Kind::bubblewrap;
  sandbox.bwrap_ = *program;
  try {
    return sandbox.proven();
  } catch (const Unavailable& error) {
    throw Unavailable{
        "Bubblewrap does not start: {}; allow unprivileged user namespaces (on Ubuntu: sysctl "
        "kernel.apparmor_restrict_unprivileged_userns=0)",
        error.what()};
  }
}

Sandbox Sandbox::landlock(int newest_abi) {
  try {
    Sandbox sandbox;
    sandbox.kind_ = Kind::landlock;
    sandbox.landlock_abi_ = std::clamp(newest_abi, 1, kernel_landlock_abi());
    return sandbox.proven();
  } catch (const Unavailable& error) {
    throw Unavailable{
        "Landlock does not start: {}; use Linux 5.13 or later with landlock in its lsm= list, and "
        "in a container a seccomp profile that allows the landlock_* calls",
        error.what()};
  }
}

Sandbox Sandbox::proven() const {
  const Finished trial = run_command(confine({.arguments = {"/bin/true"}}, {}), Seconds{30});
  if (!trial.ok()) throw Unavailable{"{}", one_line(trial.output, 300)};
  return *this;
}

Command Sandbox::confine(Command command, const Access& access) const {
  command.warded = true;
  const auto instruct_warden = [&](const WardenPolicy& policy) {
    command.environment.push_back(fmt::format("{}={}", WardenPolicy::kVariable, policy.text()));
  };
  if (kind_ == Kind::bubblewrap) {
    // The host's abstract sockets come with its network, and only a filter keeps them out.
    if (access.network) instruct_warden({.access = {.network = true}});
    const Arguments front = bubblewrap_for(bwrap_, command.folder, access);
    command.arguments.insert(command.arguments.begin(), front.begin(), front.end());
    return command;
  }
  const WardenPolicy policy{.landlock_abi = landlock_abi_,
                            .temporary = temporary_folder(),
                            .starts_in_scratch = command.folder.empty(),
                            .access = enabled() ? with_system(access) : Access{}};
  instruct_warden(policy);
  // ncu would make copies that it cannot read, since no file's mode can change.
  if (policy.access.delegates)
    command.environment.emplace_back("NV_COMPUTE_PROFILER_DISABLE_STOCK_FILE_DEPLOYMENT=1");
  return command;
}

}  // namespace cultivar
