#include "sandbox/warden/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support/error.h"

namespace cultivar {
namespace {

using Rights = std::uint64_t;

// What is newer than the oldest headers that we build with.
constexpr Rights kRefer = 1 << 13;
constexpr Rights kTruncate = 1 << 14;
constexpr Rights kIoctl = 1 << 15;
constexpr std::uint64_t kScopeSocketsAndSignals = 0b11;
struct RulesetAttributes {
  Rights files;
  Rights network;
  std::uint64_t scopes;
};

constexpr Rights kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr Rights kRun = kRead | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr Rights kOverwrite = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;
constexpr Rights kDrive = kOverwrite | kIoctl;
constexpr Rights kOwn = ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | kIoctl);
constexpr Rights kOfOneFile = (kRun | kDrive) & ~LANDLOCK_ACCESS_FS_READ_DIR;

/// Above any descriptor that a command is handed.
constexpr int kFirstPin = 64;

Rights rights_known_to(int abi) {
  return (kRefer - 1) | (abi >= kLandlockRenames ? kRefer : 0) |
         (abi >= kLandlockTruncation ? kTruncate : 0) | (abi >= kLandlockIoctl ? kIoctl : 0);
}

void check(bool done) {
  if (!done) throw Unavailable{"Landlock refused a rule: {}", system_message()};
}

class Ruleset {
 public:
  explicit Ruleset(int abi) : known_{rights_known_to(abi)} {
    const RulesetAttributes attributes{
        .files = known_, .scopes = abi >= kLandlockScopes ? kScopeSocketsAndSignals : 0};
    rules_ = Descriptor{
        static_cast<int>(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0))};
    check(static_cast<bool>(rules_));
  }

  void grant(Rights rights, const std::vector<fs::path>& paths) const {
    for (const fs::path& path : paths) {
      const Descriptor place{open(path.c_str(), O_PATH | O_CLOEXEC)};
      struct stat status{};
      if (!place || fstat(place.get(), &status) != 0) continue;
      const landlock_path_beneath_attr rule{
          rights & known_ & (S_ISDIR(status.st_mode) ? ~Rights{0} : kOfOneFile), place.get()};
      const long added =
          syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
      check(added == 0);
      // A rule is tied to an inode, and /proc makes a new one for a name that nobody holds open.
      if (path.native().starts_with("/proc/")) fcntl(place.get(), F_DUPFD, kFirstPin);
    }
  }

  void enforce() const { check(syscall(SYS_landlock_restrict_self, rules_.get(), 0) == 0); }

 private:
  Rights known_;
  Descriptor rules_;
};

}  // namespace

int kernel_landlock_abi() {
  const long abi =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (abi > 0) return static_cast<int>(abi);
  if (errno == EOPNOTSUPP) throw Unavailable{"this kernel was started without it"};
  throw Unavailable{"this kernel lacks it, or a seccomp profile hides it ({})", system_message()};
}

void restrict_files(const Access& access, int abi) {
  const Ruleset rules{abi};
  rules.grant(kRun, access.readable);
  rules.grant(kOwn, access.writable);
  rules.grant(kDrive, access.devices);
  rules.grant(kDrive, {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"});
  rules.grant(kRead, {"/proc/self", "/proc/cpuinfo", "/proc/devices", "/proc/driver",
                      "/proc/filesystems", "/proc/loadavg", "/proc/meminfo", "/proc/modules",
                      "/proc/stat", "/proc/sys", "/proc/uptime", "/proc/version"});
  // NVIDIA's driver does not start unless it can name its threads there.
  rules.grant(kOverwrite, {"/proc/self/task"});
  rules.enforce();
}

}  // namespace cultivar
