#include "sandbox/sandbox.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "protocol/channel.h"
#include "sandbox/warden/warden.h"
#include "support/eviction.h"
#include "support/text.h"
#include "tests/support/container.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr Seconds kPatience{60};
constexpr const char* kPython = "/usr/bin/python3";

Command shell(const std::string& script) {
  return {.arguments = {"/bin/sh", "-c", script}, .environment = {"PATH=/usr/bin:/bin"}};
}

Command python(const std::string& script) {
  return {.arguments = {kPython, "-IS", "-c", "import os, sys\n" + script}};
}

std::string first_line_of(Process& process) {
  const Instant deadline = now() + kPatience;
  while (process.output().find('\n') == std::string::npos && now() < deadline &&
         !process.wait(Seconds{0.005})) {
  }
  return std::string{trim(process.output())};
}

/// The parameter is "bubblewrap", "none", or "landlock" and the newest ABI that it may use.
class Warded : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!fs::exists(kPython)) GTEST_SKIP() << "there is no " << kPython;
    if (GetParam() == "none") return;
    try {
      sandbox_ = GetParam() == "bubblewrap" ? Sandbox::named("bubblewrap")
                                            : Sandbox::landlock(std::stoi(GetParam().substr(8)));
    } catch (const Unavailable& error) {
      if (GetParam() != "bubblewrap" && has_landlock()) throw;
      GTEST_SKIP() << error.what();
    }
  }

  Finished run(const Command& command) {
    return run_command(sandbox_.confine(command, access_), kPatience);
  }

  /// That it works outside shows that the sandbox is what stops it.
  testing::AssertionResult is_stopped(const Command& command) {
    if (run(command).ok()) return testing::AssertionFailure() << "it worked in the sandbox";
    const Finished outside = run_command(command, kPatience);
    return testing::AssertionResult{outside.ok()} << "it fails outside too: " << outside.output;
  }

  Sandbox sandbox_;
  Access access_;
  TempDir folder_;
};
class Confined : public Warded {};

const auto kName = [](const auto& each) { return each.param; };
INSTANTIATE_TEST_SUITE_P(By, Warded, testing::Values("bubblewrap", "landlock99", "none"), kName);
INSTANTIATE_TEST_SUITE_P(By, Confined, testing::Values("bubblewrap", "landlock99", "landlock1"),
                         kName);

TEST_P(Confined, GetsExactlyTheAccessAskedFor) {
  for (const char* name : {"hidden/file", "shown/file", "open/file"})
    write_file(folder_.path() / name, "text");
  access_ = {.readable = {folder_.path() / "shown"}, .writable = {folder_.path() / "open"}};
  const std::string there = "cd " + folder_.path().string() + " && ";
  EXPECT_EQ(run(shell(there + "cat shown/file && echo more >open/file")).output, "text");
  EXPECT_EQ(read_file(folder_.path() / "open/file"), "more\n");
  for (const char* script : {"cat hidden/file", "ls hidden", "ln shown/file open/link",
                             "echo more >shown/file", "echo >hidden/new", "rm shown/file"}) {
    EXPECT_TRUE(is_stopped(shell(there + script))) << script;
  }
}

TEST_P(Confined, CannotChangeAFileThatItMayOnlyRead) {
  const fs::path file = folder_.path() / "file";
  write_file(file, "text", fs::perms{0600});
  const auto written = fs::last_write_time(file);
  access_.readable = {file};
  const Finished tried = run(python(fmt::format(R"(
file = '{}'
for change in (lambda: os.chmod(file, 0o666), lambda: os.chmod(os.open(file, 0), 0o666),
               lambda: os.utime(file, (1, 1)), lambda: os.truncate(file, 0),
               lambda: os.open(file, os.O_TRUNC), lambda: os.open(file, os.O_TRUNC | 3)):
    try: change()
    except OSError: pass
)",
                                                file.string())));
  EXPECT_TRUE(tried.ok()) << tried.output;
  EXPECT_EQ(read_file(file), "text");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms{0600});
  EXPECT_EQ(fs::last_write_time(file), written);
}

TEST_P(Confined, OneThatDelegatesMakesOnlyItsOwnFilesExecutable) {
  const fs::path shown = folder_.path() / "open-not/file";
  write_file(shown, "text", fs::perms{0600});
  write_file(folder_.path() / "open/main.c", "int main() { return 0; }");
  access_ = {.readable = {shown}, .writable = {folder_.path() / "open"}, .delegates = true};
  const Finished built = run(shell("cd " + folder_.path().string() + R"(/open
    ln -s ../open-not/file link; chmod 777 link ../open-not/file; cc main.c && ./a.out)"));
  EXPECT_TRUE(built.ok()) << built.output;
  EXPECT_EQ(fs::status(shown).permissions(), fs::perms{0600});
}

TEST_P(Confined, ReachesNoSocketOfAnyKindOrWithTheNetworkOnlyTheInternets) {
  // Each line is a socket's family, type and address.
  Process server{python(fmt::format(R"(
import socket, time
kept = []
for family, address in ((2, ('127.0.0.1', 0)), (1, '{0}/%d'), (1, '\0{0}/%d')):
    for kind in (1, 2):
        kept.append(socket.socket(family, kind))
        kept[-1].bind(address % kind if family == 1 else address)
        if kind == 1: kept[-1].listen()
sys.stdout.write(''.join(f'{{int(s.family)}}, {{int(s.type)}}, {{s.getsockname()!r}}\n' for s in kept))
sys.stdout.flush()
time.sleep(100)
)",
                                    folder_.path().string()))};
  const std::string sockets = first_line_of(server);
  ASSERT_EQ(split(sockets, '\n').size(), 6) << sockets;
  for (const std::string_view each : split(sockets, '\n')) {
    // In a network namespace, a datagram goes to a loopback of its own, and is refused there.
    const Command client = python(fmt::format(R"(
import _socket
family, kind, address = {}
client = _socket.socket(family, kind)
if family == 1 and kind == 2:
    client.sendto(b'x', address)
else:
    client.connect(address), client.send(b'x'), client.send(b'x')
)",
                                              each));
    for (const bool delegates : {false, true}) {
      access_.delegates = delegates;
      access_.network = false;
      EXPECT_TRUE(is_stopped(client)) << each;
      access_.network = true;
      EXPECT_TRUE(each.starts_with('2') ? run(client).ok() : static_cast<bool>(is_stopped(client)))
          << each;
    }
  }
}

TEST_P(Confined, ToolReachesItsOwnTargetByAnAbstractSocket) {
  access_.delegates = true;
  const Finished tool = run(python(R"(
import select, socket
name = '\0target_%d' % os.getpid()
target = socket.socket(socket.AF_UNIX)
target.bind(name), target.listen()
if os.fork() == 0: target.accept()[0].send(b'hello'), os._exit(0)
tool, events = socket.socket(socket.AF_UNIX), select.epoll()
events.register(tool, select.EPOLLIN)
tool.connect(name), events.poll(50)
print(tool.recv(9), tool.recv(9))
)"));
  EXPECT_EQ(tool.output, "b'hello' b''\n");
}

TEST_P(Confined, CannotReadSignalOrSlowAnotherProcess) {
  Process other{shell("echo $$; exec sleep 100")};
  const pid_t pid = std::stoi(first_line_of(other));
  const int priority = getpriority(PRIO_PROCESS, pid);
  run(python(fmt::format("os.setpriority(os.PRIO_PROCESS, {}, 19)", pid)));
  EXPECT_EQ(getpriority(PRIO_PROCESS, pid), priority);

  for (const bool delegates : {false, true}) {
    access_.delegates = delegates;
    for (const char* attempt :
         {"open('/proc/PID/cmdline')", "open('/proc/PID/environ')", "os.readlink('/proc/PID/fd/1')",
          "open('/proc/self/../PID/stat')", "os.kill(PID, 18)",
          "import resource; resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))"}) {
      EXPECT_TRUE(is_stopped(python(replace_all(attempt, "PID", std::to_string(pid))))) << attempt;
    }
  }
  constexpr int kSeize = 0x4206;
  EXPECT_EQ(
      run(python(fmt::format("import ctypes; print(ctypes.CDLL(None).ptrace({}, {}, None, None))",
                             kSeize, pid)))
          .output,
      "-1\n");
}

TEST_P(Confined, CanDoWhatNvidiasDriverDoesAsItStarts) {
  const std::string start = R"(
import _socket
open('/proc/self/maps').read(), open('/proc/devices').read(), os.listdir('/sys/devices')
open('/proc/sys/vm/mmap_min_addr').read()
for me in ('self', os.getpid()): open(f'/proc/{me}/task/{os.getpid()}/comm', 'wb', 0).write(b'cuda')
own = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
own.bind(''), own.listen()
print(open('/proc/self/comm').read(), end='')
)";
  EXPECT_EQ(run(python(start)).output, "cuda\n");
  access_.delegates = true;
  EXPECT_EQ(run(python("if os.fork(): os.wait(), sys.exit()" + start)).output, "cuda\n");
}

TEST_P(Confined, HarnessHasSharedMemoryOfItsOwn) {
  access_.delegates = true;
  const std::string name = "/dev/shm/" + folder_.path().filename().string();
  const Command harness = python(fmt::format(R"(
import multiprocessing, select
open('{}', 'x')
with multiprocessing.get_context('spawn').Pool(1) as pool:
    print(pool.apply(abs, [-3]))
    pool.apply_async(select.select, [[], [], [], 100]), pool.terminate()
)",
                                             name));
  EXPECT_EQ(run(harness).output, "3\n");
  EXPECT_FALSE(fs::remove(name));
}

TEST_P(Warded, ScratchFolderIsPrivateAndGoesWithIt) {
  const Command leaves_a_mess =
      shell("cd ${TMPDIR:-/tmp} && mkdir mess && touch mess/file && mkdir -m 0 mess/shut && pwd");
  ASSERT_TRUE(run(leaves_a_mess).ok());
  const Finished again = run(leaves_a_mess);
  ASSERT_TRUE(again.ok()) << again.output;
  EXPECT_FALSE(fs::exists(fs::path{trim(again.output)} / "mess/shut"));
}

TEST(Warden, LimitsTheScratchFolder) {
  if (!fs::exists(kPython)) GTEST_SKIP() << "there is no " << kPython;
  const Command filler = python(R"(
import time
for name in range(5):
    file = os.open(f"{os.environ['TMPDIR']}/{name}", os.O_CREAT | os.O_WRONLY)
    os.posix_fallocate(file, 0, 210 << 20)
time.sleep(100)
)");
  EXPECT_THAT(run_command(Sandbox::none().confine(filler, {}), kPatience).output,
              HasSubstr("over 1024 MiB"));
}

TEST_P(Warded, ProcessesAreLimited) {
  const Finished forked =
      run(shell(fmt::format("for i in $(seq {}); do sleep 100 & done; wait", 2 * most_threads())));
  EXPECT_THAT(forked.output, HasSubstr(fmt::format("over {} processes", most_threads())));
}

TEST_P(Warded, NothingOutlivesItWhetherItEndsOrIsKilled) {
  for (const std::string last : {"exit", "sleep 100"}) {
    auto [ours, theirs] = Channel::make_pair();
    Command command = shell("(setsid sh -c 'echo up; sleep 100' &) | head -n 1; " + last);
    command.descriptors = {theirs.get()};
    {
      Process process{sandbox_.confine(command, {})};
      theirs = {};
      ASSERT_EQ(first_line_of(process), "up");
      if (last == "exit") process.wait(kPatience);
    }
    EXPECT_TRUE(Channel{std::move(ours)}.wait_closed(kPatience)) << last;
  }
}

TEST_P(Warded, NothingOutlivesAParentThatDiesWhileItIsStarting) {
  auto [ours, theirs] = Channel::make_pair();
  Command command = shell("sleep 100");
  command.descriptors = {theirs.get()};
  for (int step = 0; step < 30; ++step) {
    const pid_t parent = fork();
    if (parent == 0) {
      const Process process{sandbox_.confine(command, {})};
      std::this_thread::sleep_for(std::chrono::microseconds{300 * step});
      static_cast<void>(raise(SIGKILL));
    }
    waitpid(parent, nullptr, 0);
  }
  theirs = {};
  EXPECT_TRUE(Channel{std::move(ours)}.wait_closed(kPatience));
}

TEST(Sandbox, FallsBackOnLandlockWhereNamespacesAreDenied) {
  if (!has_landlock()) GTEST_SKIP() << "this kernel has no Landlock";
  in_container([] {
    EXPECT_EQ(Sandbox::open().kind(), Sandbox::Kind::landlock);
    EXPECT_THAT(message_of<Unavailable>([] { Sandbox::named("bubblewrap"); }),
                HasSubstr("worker.sandbox=auto"));
  });
}

TEST(Sandbox, RefusalNamesEveryRemedy) {
  in_container(
      [] {
        EXPECT_THAT(message_of<Unavailable>([] { Sandbox::open(); }),
                    AllOf(HasSubstr("user namespaces"), HasSubstr("Linux 5.13"),
                          HasSubstr("--no-sandbox")));
      },
      true);
}

TEST(TempDir, SweepTakesOnlyThoseWhoseOwnerWasKilled) {
  const TempDir parent;
  const TempDir alive{parent.path()};
  make_folder(parent.path() / "cultivar-export");
  const pid_t owner = fork();
  if (owner == 0) {
    const TempDir abandoned{parent.path()};
    static_cast<void>(raise(SIGKILL));
  }
  waitpid(owner, nullptr, 0);
  const auto folders = [&] { return std::distance(fs::directory_iterator{parent.path()}, {}); };
  ASSERT_EQ(folders(), 3);

  TempDir::sweep(parent.path());
  EXPECT_EQ(folders(), 2);
  EXPECT_TRUE(fs::exists(alive.path()) && fs::exists(parent.path() / "cultivar-export"));
}

TEST(Eviction, TakesAFolderAsAWholeAndFollowsNoLink) {
  const TempDir cache;
  const TempDir elsewhere;
  write_file(elsewhere.path() / "kept", "text");
  write_file(cache.path() / "compiled/deep/graph", std::string(100, 'x'));
  fs::create_directory_symlink(elsewhere.path(), cache.path() / "compiled/link");
  fs::last_write_time(cache.path() / "compiled",
                      fs::file_time_type::clock::now() - std::chrono::hours{1});

  evict_beyond(cache.path(), 100);
  EXPECT_TRUE(fs::exists(cache.path() / "compiled/deep/graph"));
  evict_beyond(cache.path(), 99);
  EXPECT_FALSE(fs::exists(cache.path() / "compiled"));
  EXPECT_TRUE(fs::exists(elsewhere.path() / "kept"));
}

TEST(Eviction, SparesWhatAJobMayBeAboutToRead) {
  const TempDir cache;
  for (const char* name : {"old", "reused", "new"}) write_file(cache.path() / name, "text");
  for (const char* name : {"old", "reused"})
    fs::last_write_time(cache.path() / name,
                        fs::file_time_type::clock::now() - std::chrono::hours{1});
  ASSERT_TRUE(mark_used(cache.path() / "reused"));

  evict_beyond(cache.path(), 1);
  EXPECT_FALSE(mark_used(cache.path() / "old"));
  EXPECT_TRUE(fs::exists(cache.path() / "reused") && fs::exists(cache.path() / "new"));
}

}  // namespace
}  // namespace cultivar
