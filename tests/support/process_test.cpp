#include "support/process.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "protocol/channel.h"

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

TEST(Process, KeepsOnlyTheEndsOfALongOutputInMemory) {
  Process talker{shell("echo first; /usr/bin/head -c 32M /dev/zero; echo last")};
  ASSERT_TRUE(talker.wait(kPatience));
  talker.wait(Seconds{0});
  EXPECT_THAT(talker.output(), testing::AllOf(testing::StartsWith("first"), HasSubstr("last")));

  std::vector<blkcnt_t> held;
  for (const auto& entry : fs::directory_iterator{"/proc/self/fd"}) {
    struct stat file{};
    if (fs::read_symlink(entry).native().starts_with("/memfd:output") &&
        stat(entry.path().c_str(), &file) == 0) {
      held.push_back(file.st_blocks * S_BLKSIZE);
    }
  }
  EXPECT_THAT(held, testing::ElementsAre(testing::Lt(8 << 20)));
}

}  // namespace
}  // namespace cultivar
