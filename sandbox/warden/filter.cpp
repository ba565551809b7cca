#include "sandbox/warden/filter.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <initializer_list>
#include <memory>

#include "sandbox/warden/landlock.h"
#include "support/error.h"

namespace cultivar {
namespace {

constexpr std::uint32_t kRefuse = SCMP_ACT_ERRNO(EPERM);
constexpr std::uint32_t kAbsent = SCMP_ACT_ERRNO(ENOSYS);
/// For what ordinary tools do in passing, and would not survive being refused.
constexpr std::uint32_t kPretend = SCMP_ACT_ERRNO(0);

/// Calls from Linux 6.5 on, which have these numbers on every architecture. Several change a
/// file's attributes, and libc has an older way to do whatever they do.
constexpr int kFirstNewCall = 451;
constexpr int kLastNewCall = 511;

scmp_arg_cmp has_bits(unsigned argument, std::uint32_t mask, std::uint32_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}
/// The kernel ignores the upper half of an int, and so must a rule that refuses one value.
scmp_arg_cmp is(unsigned argument, std::uint32_t value) { return has_bits(argument, ~0U, value); }
scmp_arg_cmp is_not(unsigned argument, std::uint32_t value) {
  return {argument, SCMP_CMP_NE, value, 0};
}

class Filter {
 public:
  void add(std::uint32_t action, std::initializer_list<int> calls) const {
    for (const int call : calls) check(seccomp_rule_add(context_.get(), action, call, 0));
  }
  void add(std::uint32_t action, std::initializer_list<int> calls, scmp_arg_cmp when) const {
    for (const int call : calls)
      check(seccomp_rule_add_array(context_.get(), action, call, 1, &when));
  }

  void cover_all_threads() const {
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
  }
  void load() const { check(seccomp_load(context_.get())); }
  [[nodiscard]] Descriptor listener() const {
    return Descriptor{seccomp_notify_fd(context_.get())};
  }

 private:
  static void check(int status) {
    if (status >= 0) return;
    throw Unavailable{"cannot install a seccomp filter: {}; enable seccomp, or pass --no-sandbox",
                      std::generic_category().message(-status)};
  }

  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ALLOW),
                                                             seccomp_release};
};

/// All but `connect`. NVIDIA's driver does not start unless it can listen on a Unix socket.
void forbid_network(const Filter& filter) {
  const auto makers = {SCMP_SYS(socket), SCMP_SYS(socketpair)};
  filter.add(kRefuse, makers, is_not(0, AF_UNIX));
  // These can send to an address without connecting.
  for (const int type : {SOCK_DGRAM, SOCK_RAW}) filter.add(kRefuse, makers, has_bits(1, 0xf, type));
  // What it does never meets a filter.
  filter.add(kAbsent, {SCMP_SYS(io_uring_setup)});
}

/// A pair of stream sockets is connected from the start, and so can reach nothing else.
void forbid_all_but_internet(const Filter& filter) {
  for (std::uint32_t family = 0; family < AF_INET6; ++family) {
    if (family != AF_INET) filter.add(kRefuse, {SCMP_SYS(socket)}, is(0, family));
  }
  filter.add(kRefuse, {SCMP_SYS(socket)}, {0, SCMP_CMP_GT, AF_INET6, 0});
  for (const int type : {SOCK_DGRAM, SOCK_RAW})
    filter.add(kRefuse, {SCMP_SYS(socketpair)}, has_bits(1, 0xf, type));
  filter.add(kAbsent, {SCMP_SYS(io_uring_setup)});
}

void forbid_shared_objects(const Filter& filter) {
  filter.add(kAbsent, {SCMP_SYS(shmget), SCMP_SYS(shmat), SCMP_SYS(shmctl), SCMP_SYS(semget),
                       SCMP_SYS(semop), SCMP_SYS(semtimedop), SCMP_SYS(semctl), SCMP_SYS(msgget),
                       SCMP_SYS(msgsnd), SCMP_SYS(msgrcv), SCMP_SYS(msgctl), SCMP_SYS(mq_open),
                       SCMP_SYS(mq_unlink), SCMP_SYS(add_key), SCMP_SYS(request_key),
                       SCMP_SYS(keyctl), SCMP_SYS(inotify_add_watch), SCMP_SYS(fanotify_init)});
  filter.add(kRefuse, {SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(syslog),
                       SCMP_SYS(unshare), SCMP_SYS(setns)});
}

/// All but a file's mode.
void forbid_changing_attributes(const Filter& filter) {
  filter.add(kPretend,
             {SCMP_SYS(chown), SCMP_SYS(fchown), SCMP_SYS(lchown), SCMP_SYS(fchownat),
              SCMP_SYS(utime), SCMP_SYS(utimes), SCMP_SYS(futimesat), SCMP_SYS(utimensat)});
  filter.add(SCMP_ACT_ERRNO(ENOTSUP),
             {SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr), SCMP_SYS(removexattr),
              SCMP_SYS(lremovexattr), SCMP_SYS(fremovexattr)});
  for (const std::uint32_t request : {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR})
    filter.add(kRefuse, {SCMP_SYS(ioctl)}, is(1, request));
  for (int call = kFirstNewCall; call <= kLastNewCall; ++call) filter.add(kAbsent, {call});
}

/// Landlock checks an open that truncates only if it is also for writing.
void forbid_truncating_unopened(const Filter& filter) {
  filter.add(kRefuse, {SCMP_SYS(truncate)});
  filter.add(kAbsent, {SCMP_SYS(openat2)});
  for (const int mode : {O_RDONLY, O_ACCMODE}) {
    filter.add(kRefuse, {SCMP_SYS(open)}, has_bits(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
    filter.add(kRefuse, {SCMP_SYS(openat)}, has_bits(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
  }
}

void forbid_meddling(const Filter& filter) {
  filter.add(kRefuse, {SCMP_SYS(prlimit64)}, is_not(0, 0));
  filter.add(kPretend,
             {SCMP_SYS(sched_setaffinity), SCMP_SYS(sched_setscheduler), SCMP_SYS(sched_setparam),
              SCMP_SYS(sched_setattr)},
             is_not(0, 0));
  filter.add(kPretend, {SCMP_SYS(setpriority), SCMP_SYS(ioprio_set)});
  // So one signal to the group ends them all, however fast they fork.
  filter.add(kPretend, {SCMP_SYS(setsid), SCMP_SYS(setpgid)});
  filter.add(kPretend, {SCMP_SYS(prctl)}, is(0, PR_SET_PDEATHSIG));
}

/// All but `kill` and `tgkill`.
void forbid_signals(const Filter& filter) {
  filter.add(kRefuse, {SCMP_SYS(rt_sigqueueinfo), SCMP_SYS(rt_tgsigqueueinfo)},
             is_not(0, getpid()));
  filter.add(kRefuse, {SCMP_SYS(tkill), SCMP_SYS(pidfd_send_signal)});
  for (const int order : {F_SETOWN, F_SETOWN_EX})
    filter.add(kRefuse, {SCMP_SYS(fcntl)}, is(1, order));
  for (const int request : {FIOSETOWN, SIOCSPGRP})
    filter.add(kRefuse, {SCMP_SYS(ioctl)}, is(1, request));
}

/// A filter cannot tell the sandbox's own files, sockets and processes from a stranger's.
void forbid_cooperation(int abi, bool network) {
  const Filter filter;
  filter.add(kPretend, {SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat)});
  if (!network) filter.add(SCMP_ACT_ERRNO(ENOENT), {SCMP_SYS(connect)});
  if (abi < kLandlockScopes)
    filter.add(kRefuse, {SCMP_SYS(kill), SCMP_SYS(tgkill)}, is_not(0, getpid()));
  filter.load();
}

/// An supervisor can. Empty if there can be none, as when a container's runtime is already
/// listening.
Descriptor ask_supervisor(int abi, bool network) try {
  const Filter filter;
  filter.add(SCMP_ACT_NOTIFY,
             {SCMP_SYS(openat), SCMP_SYS(link), SCMP_SYS(linkat), SCMP_SYS(unlink),
              SCMP_SYS(unlinkat), SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat)});
  if (!network) filter.add(SCMP_ACT_NOTIFY, {SCMP_SYS(socket), SCMP_SYS(bind), SCMP_SYS(connect)});
  if (abi < kLandlockScopes) filter.add(SCMP_ACT_NOTIFY, {SCMP_SYS(kill), SCMP_SYS(tgkill)});
  filter.load();
  return filter.listener();
} catch (const Unavailable&) {
  return {};
}

}  // namespace

void restrict_to_internet() {
  const Filter filter;
  forbid_all_but_internet(filter);
  filter.load();
}

Descriptor restrict_calls(int abi, const Access& access) {
  const Filter filter;
  access.network ? forbid_all_but_internet(filter) : forbid_network(filter);
  forbid_shared_objects(filter);
  forbid_changing_attributes(filter);
  forbid_meddling(filter);
  if (abi < kLandlockTruncation) forbid_truncating_unopened(filter);
  if (abi < kLandlockScopes) forbid_signals(filter);
  filter.load();

  // Of several filters, one that refuses a call goes before one that asks about it.
  Descriptor listener = access.delegates ? ask_supervisor(abi, access.network) : Descriptor{};
  if (!listener) forbid_cooperation(abi, access.network);
  return listener;
}

void forbid_new_processes(bool threads_too) {
  const Filter filter;
  filter.cover_all_threads();
  filter.add(kRefuse, {SCMP_SYS(fork), SCMP_SYS(vfork), SCMP_SYS(execve), SCMP_SYS(execveat),
                       SCMP_SYS(ptrace), SCMP_SYS(unshare)});
  // A filter cannot read clone3's flags. Told that it does not exist, libc falls back to clone.
  filter.add(kAbsent, {SCMP_SYS(clone3)});
  if (threads_too) {
    filter.add(kRefuse, {SCMP_SYS(clone)});
    filter.add(kPretend, {SCMP_SYS(sched_setaffinity)});
  } else {
    filter.add(kRefuse, {SCMP_SYS(clone)}, has_bits(0, CLONE_THREAD, 0));
  }
  filter.load();
}

}  // namespace cultivar
