#include "support/process.h"

#include <gmock/gmock.h>

#include "protocol/channel.h"
#include "support/sandbox.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

constexpr Seconds kPatience{60};

Command shell(const std::string& script) { return {.arguments = {"/bin/sh", "-c", script}}; }

TEST(Process, ReportsOutputAndHowItEnded) {
  const Finished finished = run_command(shell("echo out; echo err >&2; exit 4"), kPatience);
  EXPECT_EQ(finished.output, "out\nerr\n");
  EXPECT_EQ(finished.exit->describe(), "exited with code 4");
  EXPECT_THAT(run_command(shell("kill -SEGV $$"), kPatience).exit->describe(),
              HasSubstr("SIGSEGV"));
  EXPECT_THAT(run_command({.arguments = {"/no/such/program"}}, kPatience).output,
              HasSubstr("cannot run /no/such/program"));
}

TEST(Process, InheritsOnlyWhatItIsGiven) {
  EXPECT_EQ(run_command({.arguments = {"/usr/bin/env"}, .environment = {"A=1"}}, kPatience).output,
            "A=1\n");
  const Descriptor stray{dup2(STDERR_FILENO, 9)};
  EXPECT_FALSE(run_command(shell("echo >&9"), kPatience).ok());
}

TEST(Process, TimeoutKillsItsChildrenToo) {
  auto [ours, theirs] = Channel::make_pair();
  Command command = shell("/bin/sleep 600 & /bin/sleep 600");
  command.descriptors = {theirs.get()};
  EXPECT_FALSE(run_command(command, Seconds{0.2}).exit);
  theirs = {};
  EXPECT_TRUE(Channel{std::move(ours)}.wait_closed(kPatience));
}

TEST(Sandbox, GrantsExactlyTheAccessAskedFor) {
  const TempDir folder;
  for (const char* name : {"hidden/file", "shown/file", "open/file"})
    write_file(folder.path() / name, "text");
  const auto succeeds = [&](const std::string& script) {
    const Access access{.readable = {folder.path() / "shown"},
                        .writable = {folder.path() / "open"}};
    return run_command(Sandbox::open().confine(
                           shell("cd " + folder.path().string() + " && " + script), access),
                       kPatience)
        .ok();
  };
  EXPECT_FALSE(succeeds("test -e hidden/file"));
  EXPECT_TRUE(succeeds("test -s shown/file"));
  EXPECT_FALSE(succeeds("echo more >shown/file"));
  EXPECT_TRUE(succeeds("echo more >open/file"));
  EXPECT_EQ(read_file(folder.path() / "open/file"), "more\n");
}

}  // namespace
}  // namespace cultivar
