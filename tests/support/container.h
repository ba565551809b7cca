#pragma once

#include <gtest/gtest.h>
#include <sched.h>
#include <seccomp.h>

#include <functional>
#include <future>

#include "sandbox/warden/landlock.h"
#include "support/error.h"

namespace cultivar {

inline bool has_landlock() {
  try {
    return kernel_landlock_abi() > 0;
  } catch (const Unavailable&) {
    return false;
  }
}

/// Runs `work` on a thread that, with all that it starts, is denied namespaces as a container's
/// seccomp profile denies them.
inline void in_container(const std::function<void()>& work, bool hides_landlock = false) {
  std::async(std::launch::async, [&] {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (const scmp_datum_t space : {CLONE_NEWUSER, CLONE_NEWNS}) {
      const scmp_arg_cmp asked{0, SCMP_CMP_MASKED_EQ, space, space};
      seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, &asked);
    }
    for (const int call : {SCMP_SYS(unshare), SCMP_SYS(setns), SCMP_SYS(mount)})
      seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    if (hides_landlock)
      seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset), 0);
    const int loaded = seccomp_load(filter);
    seccomp_release(filter);
    ASSERT_EQ(loaded, 0);
    work();
  }).get();
}

}  // namespace cultivar
