// A torn write, a full disk and an odd --config, through the real programs.

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <fstream>

#include "population/store/append_only_file.h"
#include "tests/cli/product.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Mishap : public Product {
 protected:
  Mishap() { write("task/start.cpp", napping_kernel("4000")); }
  ~Mishap() override { umount(path("cultivar-run/best").c_str()); }

  Ended run(Arguments more = {}) {
    more.insert(more.begin(), {"run", "task", "--set", "judge.sanitize=false"});
    return cultivar(more);
  }
};

TEST_F(Mishap, CommandsSayThatAWriteWasTornAndGoOn) {
  ASSERT_EQ(run().code, 0);
  const std::string log = cultivar({"log"}).out;
  const fs::path file = AppendOnlyFile::all_in(path("cultivar-run/store")).back();
  write_file(file, read_file(file) + "*3\r\n$5\r\nRPU" + std::string(500, '\0'));

  const Ended read = cultivar({"log"});
  EXPECT_EQ(read.out, log);
  EXPECT_THAT(read.err, HasSubstr("torn write of 511 bytes"));
  const Ended resumed = run();
  EXPECT_EQ(resumed.code, 0);
  EXPECT_THAT(resumed.err, HasSubstr("It has been dropped"));
  const Ended after = cultivar({"log"});
  EXPECT_THAT(after.out, testing::StartsWith(log));
  EXPECT_EQ(after.err, "");
}

TEST_F(Mishap, FullDiskLeavesNoOldChampionInBest) {
  const fs::path best = path("cultivar-run/best");
  make_folder(best);
  if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("small", best.c_str(), "tmpfs", 0, "nr_blocks=1") != 0) {
    GTEST_SKIP() << "only root can mount a small disk";
  }
  ASSERT_THAT(run().out, HasSubstr("best/scale.cpp"));
  // The disk is full now, and the file that fills it is right.
  EXPECT_THAT(run().out, HasSubstr("best/scale.cpp"));

  write("fast.cpp", napping_kernel("0") + "// " + std::string(70000, '.') + "\n");
  const Ended full = run({"--start", "fast.cpp"});
  EXPECT_THAT(full.err, AllOf(HasSubstr("No space left"), HasSubstr("cultivar show 2 --source")));
  EXPECT_THAT(full.out, Not(HasSubstr("best/")));
  EXPECT_TRUE(fs::is_empty(best));

  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  broker->await_line("listening on");
  ASSERT_EQ(mount("", best.c_str(), "", MS_REMOUNT, "size=1m"), 0);
  broker->await_line("up to date again");
  EXPECT_EQ(read_file(best / "scale.cpp"), read_file(path("fast.cpp")));
}

TEST_F(Mishap, ConfigFromAPipeCounts) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  const auto piped = start({"run", "task", "--config", "pipe"});
  std::ofstream{path("pipe")}
      << "\xEF\xBB\xBFsearch:\r\n  plateau: 77\r\nworker: {cache: piped}\r\n";
  ASSERT_EQ(piped->wait().code, 0);
  EXPECT_THAT(cultivar({"log"}).out, testing::ContainsRegex("\"plateau\": ?77"));
  EXPECT_TRUE(fs::exists(path("piped/builds")));
}

TEST_F(Mishap, ConfigPastItsLimitsIsRefused) {
  const Ended endless = run({"--config", "/dev/zero"});
  EXPECT_EQ(endless.code, 2);
  EXPECT_THAT(endless.err, HasSubstr("over the limit of 65536 bytes"));

  std::string aliases = "search: &many {islands: 2, plateau: 3}\n";
  for (int i = 0; i < 600; ++i) aliases += "search: *many\n";
  write("aliases.yaml", aliases);
  EXPECT_THAT(run({"--config", "aliases.yaml"}).err, HasSubstr("over 1000 settings"));
}

}  // namespace
}  // namespace cultivar
