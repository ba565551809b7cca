#include "tests/cli/sessions/scripted.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// The search's workspaces are in mail/sessions, and the agent works on a copy in away/.
class TravellingSessions : public Scripted {
 protected:
  Json round(const Arguments& more = {}) {
    if (fs::exists(path("away"))) copy(path("away"), open_workspace());
    fs::remove_all(path("away"));
    const Ended run = cultivar(search("agent:exchange:mail", more));
    EXPECT_EQ(run.code, 0) << run.err;
    said_ = run.err;
    if (!fs::is_empty(path("mail/sessions"))) copy(open_workspace(), path("away"));
    return run.json();
  }

  [[nodiscard]] fs::path open_workspace() const {
    return fs::directory_iterator { path("mail/sessions") } -> path();
  }

  Ended there(const Arguments& arguments) {
    folder_of_commands_ = "away";
    Ended ended = cultivar(arguments);
    folder_of_commands_.clear();
    return ended;
  }

  Ended send(const char* instrument, const std::string& kernel, const Arguments& more = {}) {
    write("away/k.cpp", kernel);
    Arguments command{instrument, "k.cpp"};
    command.insert(command.end(), more.begin(), more.end());
    return there(command);
  }

  [[nodiscard]] std::string status() const { return read_file(path("away/results/STATUS.md")); }

  static void copy(const fs::path& from, const fs::path& to) {
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }

  std::string said_;  ///< By the last round.
};

TEST_F(TravellingSessions, EachRoundJudgesAllThatIsQueuedAndEndsByItself) {
  EXPECT_EQ(round({"--set=session.tries=4", "--usd=20"}).at("state"), "waiting");
  const std::string id = open_workspace().filename();
  EXPECT_THAT(read_file(path("away/TASK.md")),
              AllOf(HasSubstr("results/STATUS.md"), HasSubstr("cultivar finish"),
                    HasSubstr("parents/1.cpp"), HasSubstr("extern \"C\" void run("),
                    testing::Not(HasSubstr("SEARCH"))));
  EXPECT_THAT(status(), HasSubstr("4 tries left"));

  EXPECT_THAT(send("disassemble", napping_kernel("0")).out, HasSubstr("<run>:"));
  const Ended broken = send("try", "int broken(");
  EXPECT_EQ(broken.code, 1);
  EXPECT_THAT(broken.err, HasSubstr("uses no try"));
  EXPECT_EQ(send("try", napping_kernel("20000"), {"--json"}).json().at("verdict"), "pending");
  const std::string tunable = napping_kernel("9000 0");
  EXPECT_THAT(
      send("profile", "\xEF\xBB\xBF" + replace_all(tunable, "\n", "\r\n"), {"--idea=Tune."}).out,
      HasSubstr("2 tries left"));
  write("away/queue/by-hand.cpp", replace_all(napping_kernel("0"), "gain * x", "gain + x"));
  write("away/queue/binary.cpp", std::string{"\0", 1});

  const Json judged = round();
  EXPECT_EQ(judged.at("state"), "waiting");
  EXPECT_EQ(judged.at("reserved_usd"), 5);
  EXPECT_THAT(read_file(path("cultivar-run/best/scale.cpp")), HasSubstr("kNap = 0;"));
  EXPECT_THAT(status(), AllOf(HasSubstr("It is the champion. | Tune."), HasSubstr("1 try left"),
                              HasSubstr("`results/by-hand.md`: wrong"),
                              HasSubstr("`results/binary.md`: refused")));
  const Json tuned = send("profile", tunable, {"--json"}).json();
  EXPECT_EQ(tuned.at("champion"), true);
  EXPECT_EQ(tuned.at("settings").at(0).at("knobs"), "kNap=0");
  EXPECT_EQ(tuned.at("tuned_latency_us"), tuned.at("rivals").at("champion_latency_us"));
  EXPECT_NE(tuned.at("profile").at("evidence"), "");

  EXPECT_EQ(send("try", napping_kernel("30000")).code, 0);
  EXPECT_THAT(send("try", napping_kernel("40000")).err, HasSubstr("no try is left"));
  write("away/NOTES.md", "# What helped\n- Staying awake.\n# Plans\n- Go home.\n");
  EXPECT_EQ(there({"finish", "--usd=1.25"}).code, 0);
  EXPECT_THAT(send("try", tunable).err, HasSubstr("has finished"));

  EXPECT_EQ(round().at("usd"), 1.25);
  EXPECT_EQ(variants_with("operator", "session").size(), 4);
  EXPECT_EQ(first_attempt().at("kind"), "win");
  EXPECT_THAT(read_file(path("mail/finished") / id / "results/STATUS.md"),
              HasSubstr("0 tries left"));
  EXPECT_NE(open_workspace().filename(), id);
  EXPECT_THAT(read_file(path("away/TASK.md")),
              AllOf(HasSubstr("Staying awake."), testing::Not(HasSubstr("Go home."))));
}

TEST_F(TravellingSessions, SpentBudgetLeavesTheRestQueuedAndStillBringsResults) {
  round({"--candidates=2"});
  send("try", napping_kernel("0"));
  send("try", napping_kernel("20000"));
  EXPECT_EQ(round().at("state"), "finished");
  EXPECT_THAT(status(), AllOf(HasSubstr("It is the champion."), HasSubstr("pending"),
                              HasSubstr("the candidate budget is spent")));
  EXPECT_THAT(said_, HasSubstr("stays open with 1 kernel queued, since the candidate budget"));

  ASSERT_EQ(cultivar({"steer", "note", "Mind the tail."}).code, 0);
  EXPECT_EQ(round({"--candidates=9"}).at("state"), "waiting");
  EXPECT_THAT(read_file(path("away/TASK.md")), HasSubstr("Mind the tail."));
  EXPECT_EQ(send("try", napping_kernel("20000"), {"--json"}).json().at("verdict"), "pass");
}

TEST_F(TravellingSessions, AnyFileInTheQueueIsATryAndALaterIdeaCounts) {
  round();
  write("away/queue/fast-build-2.cpp", napping_kernel("20000"));
  write("away/queue/STATUS.cpp", napping_kernel("30000"));
  send("try", napping_kernel("0"));
  send("try", napping_kernel("0"), {"--idea=Stay awake."});
  round();
  EXPECT_THAT(status(), AllOf(HasSubstr("7 tries left"), HasSubstr("Stay awake.")));
  EXPECT_THAT(said_, HasSubstr("has 3 kernels judged and 7 tries left, and its agent has not run"));
}

TEST_F(TravellingSessions, CopyOfAnEndedSessionOrIntoTheWrongFolderIsNamed) {
  round();
  const fs::path first = open_workspace();
  there({"finish"});
  copy(path("away"), path("stale"));
  round();
  fs::remove_all(path("away"));
  copy(path("stale"), first);
  fs::create_directory(path("mail/sessions/sessions"));
  const Ended run = cultivar(search("agent:exchange:mail"));
  EXPECT_FALSE(fs::exists(first));
  EXPECT_THAT(run.err, AllOf(HasSubstr(first.filename().string() + " has ended"),
                             HasSubstr("sessions/sessions is no workspace")));
}

TEST_F(TravellingSessions, WorkspaceThatAnotherModelTakesOverIsNamed) {
  round();
  script("nap 0; cultivar try k.cpp");
  EXPECT_THAT(cultivar(search("agent:./agent.sh", {"--candidates=2"})).err,
              HasSubstr("in place of the workspace " + open_workspace().filename().string()));
}

TEST_F(TravellingSessions, LinksThatComeBackAreNotFollowed) {
  round();
  fs::remove_all(path("away"));
  write("mine/STATUS.md", "mine");
  write("mine/secret.cpp", napping_kernel("0"));
  const fs::path workspace = open_workspace();
  fs::remove_all(workspace / "results");
  fs::create_symlink(path("mine"), workspace / "results");
  fs::create_symlink(path("mine/secret.cpp"), workspace / "queue/linked.cpp");

  EXPECT_EQ(round().at("evaluated"), 1);
  EXPECT_EQ(read_file(path("mine/STATUS.md")), "mine");
  EXPECT_THAT(status(), HasSubstr("is no plain file"));
}

}  // namespace
}  // namespace cultivar
