#include "support/sandbox.h"

#include <sched.h>
#include <seccomp.h>

#include <memory>

#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Arguments = std::vector<std::string>;

constexpr std::uint64_t kScratchBytes = std::uint64_t{1} << 30;

void mount(Arguments& arguments, const char* how, const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) arguments.insert(arguments.end(), {how, path, path});
}

void mount_system(Arguments& arguments) {
  mount(arguments, "--ro-bind-try",
        {"/usr", "/sys", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf",
         "/etc/ld.so.conf.d"});
  for (const char* folder : {"/bin", "/sbin", "/lib", "/lib64"}) {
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

}  // namespace

Sandbox Sandbox::open() {
  Sandbox sandbox;
  sandbox.bwrap_ = find_program("bwrap");
  if (!sandbox.bwrap_) {
    throw Unavailable{
        "cannot sandbox generated code: bwrap is not on PATH; install bubblewrap, or pass "
        "--no-sandbox to run that code unconfined"};
  }
  const Finished trial =
      run_command(sandbox.confine({.arguments = {"/bin/true"}}, {}), Seconds{30});
  if (!trial.ok()) {
    throw Unavailable{
        "cannot sandbox generated code: {}; allow unprivileged user namespaces (on Ubuntu: sysctl "
        "kernel.apparmor_restrict_unprivileged_userns=0), or pass --no-sandbox to run that code "
        "unconfined",
        one_line(trial.output, 300)};
  }
  return sandbox;
}

Command Sandbox::confine(Command command, const Access& access) const {
  if (!bwrap_) return command;
  Arguments arguments{*bwrap_,         "--unshare-all", "--die-with-parent",
                      "--new-session", "--cap-drop",    "ALL"};
  mount_system(arguments);
  mount(arguments, "--ro-bind-try", outside_system(access.readable));
  mount(arguments, "--bind-try", access.writable);
  mount(arguments, "--dev-bind-try", access.devices);
  arguments.insert(arguments.end(), {"--remount-ro", "/dev", "--remount-ro", "/", "--chdir",
                                     command.folder.empty() ? "/tmp" : command.folder, "--"});
  command.arguments.insert(command.arguments.begin(), arguments.begin(), arguments.end());
  return command;
}

void forbid_new_processes(bool threads_too) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter{seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release};
  const auto check = [](int status) {
    if (status >= 0) return;
    throw Unavailable{"cannot install a seccomp filter: {}; enable seccomp, or pass --no-sandbox",
                      std::generic_category().message(-status)};
  };
  check(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1));
  for (const int call : {SCMP_SYS(fork), SCMP_SYS(vfork), SCMP_SYS(execve), SCMP_SYS(execveat),
                         SCMP_SYS(ptrace), SCMP_SYS(unshare)}) {
    check(seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), call, 0));
  }
  // A filter cannot read clone3's flags. Told that it does not exist, libc falls back to clone.
  check(seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
  const scmp_arg_cmp not_a_thread{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0};
  check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone),
                               threads_too ? 0 : 1, &not_a_thread));
  check(seccomp_load(filter.get()));
}

}  // namespace cultivar
