// What one search keeps from another, and one user from another, through the real programs.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

constexpr const char* kMarker = "kOurOwnTradeSecretThatNobodyElseMaySee";

/// The task "task" has a marker in the kernel that wins it. The task "other" has nothing to do
/// with it.
class Searches : public Product {
 protected:
  Searches() {
    write("task/start.cpp", napping_kernel("4000"));
    fs::copy(path("task"), path("other"));
    write("other/definition.json",
          replace_all(read_file(path("task/definition.json")), "scale", "unrelated"));
    write("other/start.cpp", napping_kernel("3001"));
  }

  static Arguments searching(Arguments command, const std::string& model) {
    command.insert(command.end(), {"--model", model, "--candidates=2", "--set=search.islands=1",
                                   "--set=skills.built_in=false", "--set=judge.sanitize=false"});
    return command;
  }

  void win(const Arguments& command) {
    const Ended won = cultivar(searching(command, "openai:sim@" + ours_.url()));
    ASSERT_EQ(won.code, 0) << won.err;
  }

  /// Whether that search's provider is sent the marker.
  bool shows_marker(const Arguments& command) {
    const LoopbackServer theirs{[](const HttpRequest&) { return chat_completion("No."); }};
    cultivar(searching(command, "openai:sim@" + theirs.url()));
    return was_shown_marker(theirs);
  }

  static bool was_shown_marker(const LoopbackServer& provider) {
    std::string sent;
    for (const HttpRequest& request : provider.requests()) sent += request.body;
    EXPECT_THAT(sent, HasSubstr("kNap = 3001"));
    return sent.find(kMarker) != std::string::npos;
  }

  LoopbackServer ours_{[](const HttpRequest&) {
    return chat_completion(fmt::format("IDEA: Use {0}.\n```cpp\n{1}constexpr int {0} = 1;\n```",
                                       kMarker, napping_kernel("0")));
  }};
};

TEST_F(Searches, MarkerReachesAnotherSearchOnlyFromAFolderThatItNames) {
  win({"run", "task", "--dir=ours"});
  EXPECT_FALSE(shows_marker({"run", "other", "--dir=apart"}));
  EXPECT_FALSE(shows_marker({"run", "other", "--dir=ours"}));
  EXPECT_TRUE(shows_marker({"run", "other", "--dir=told", "--set=skills.folders=ours/learned"}));
}

TEST_F(Searches, LibraryInTheDataFolderIsKeptAndUsedOnlyWhenNamed) {
  const std::string library = "--set=skills.learned=.local/share/cultivar/skills";
  win({"run", "task", "--dir=ours", library});
  fs::permissions(path(".local/share/cultivar"), fs::perms{0755});
  EXPECT_FALSE(shows_marker({"run", "other", "--dir=apart"}));
  EXPECT_EQ(fs::status(path(".local/share/cultivar")).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(shows_marker({"run", "other", "--dir=told", library}));
}

TEST_F(Searches, MarkerStaysInItsSearchOnASharedBroker) {
  const LoopbackServer theirs{[](const HttpRequest&) { return chat_completion("No."); }};
  const auto broker = start({"broker", "--listen=tcp://127.0.0.1:0"});
  const std::string at = "--broker=" + broker->await_line("listening on ");
  const auto worker = start({"worker", at, "--target=cpu", "--model=openai:ours@" + ours_.url(),
                             "--model=openai:theirs@" + theirs.url()});
  for (const auto& [task, model] : {std::pair{"task", "openai:ours"}, {"other", "openai:theirs"}}) {
    ASSERT_EQ(cultivar(searching({"submit", task, at}, model)).code, 0);
    ASSERT_TRUE(eventually([&] {
      return cultivar({"status", at, "--json"}).lines().back().at("state") == "finished";
    }));
  }
  EXPECT_THAT(cultivar({"skills", "--from=cultivar-run", "--json"}).out, HasSubstr(kMarker));
  EXPECT_FALSE(was_shown_marker(theirs));
}

/// A home that others may enter, of a user whose umask hides nothing.
class Users : public Searches {
 protected:
  Users() { fs::permissions(path("."), fs::perms{0755}); }
  ~Users() override { umask(umask_); }

  [[nodiscard]] bool is_private(const std::string& name) const {
    return fs::status(path(name)).permissions() == fs::perms::owner_all;
  }

  void open_to_all(const std::string& name) const {
    fs::permissions(path(name), fs::perms{0755});
    for (const auto& entry : fs::recursive_directory_iterator{path(name)})
      fs::permissions(entry, fs::perms{0755});
  }

  /// Runs a shell's command in that home as `nobody`, who has a copy of the program.
  Finished as_stranger(const std::string& command) {
    if (!fs::exists(path("stranger"))) {
      make_folder(path("stranger"));
      fs::copy(installation_root() / "bin/cultivar", path("stranger"));
    }
    return run_command({.arguments = {*find_program("setpriv"), "--reuid=65534", "--regid=65534",
                                      "--clear-groups", "/bin/sh", "-c", command},
                        .environment = {"PATH=/usr/bin:/bin:" + path("stranger").string(),
                                        "HOME=" + path("stranger").string()},
                        .folder = path(".")},
                       Seconds{200});
  }

  static bool can_be_stranger() { return geteuid() == 0 && find_program("setpriv"); }

 private:
  mode_t umask_ = umask(0);
};

TEST_F(Users, FoldersThatHoldCodeArePrivateWhetherNewOrOld) {
  const Arguments command{"run", "task", "--model=exchange:mail", "--set=search.islands=1"};
  for (const bool is_old : {false, true}) {
    if (is_old) {
      for (const char* name : {"cultivar-run", "mail", ".cache/cultivar"}) open_to_all(name);
    }
    ASSERT_EQ(cultivar(command).code, 0);
    for (const char* name :
         {"cultivar-run", "cultivar-run/store", "cultivar-run/best", "mail", "mail/requests",
          "mail/replies", ".cache/cultivar", ".cache/cultivar/builds"}) {
      EXPECT_TRUE(is_private(name)) << name << (is_old ? ", old" : ", new");
    }
  }
}

TEST_F(Users, FolderThatHoldsOtherThingsKeepsItsOwnPermissions) {
  win({"run", "task", "--dir=."});
  EXPECT_EQ(fs::status(path(".")).permissions(), fs::perms{0755});
  for (const char* name : {"store", "best", "learned"}) EXPECT_TRUE(is_private(name)) << name;
}

TEST_F(Users, AnotherUserCannotReadTheRun) {
  if (!can_be_stranger()) GTEST_SKIP() << "only root, with setpriv, can become another user";
  win({"run", "task"});
  write("bait", kMarker);
  EXPECT_EQ(as_stranger(fmt::format("grep -rls {} . --exclude='stdout-*'", kMarker)).output,
            "./bait\n");
  const Finished status = as_stranger("cultivar status");
  EXPECT_EQ(status.exit->code, 2);
  EXPECT_THAT(status.output, HasSubstr("cultivar-run is private to another user"));
}

TEST_F(Users, AnotherUserCannotReachABrokerThatWasGivenNoKey) {
  if (!can_be_stranger()) GTEST_SKIP() << "only root, with setpriv, can become another user";
  for (const std::string& address :
       {std::string{"tcp://127.0.0.1:0"}, "ipc://" + path("socket").string()}) {
    const auto broker = start({"broker", "--listen", address});
    const std::string at = "--broker=" + broker->await_line("listening on ");
    const Finished submitted = as_stranger("cultivar submit task " + at);
    EXPECT_THAT(submitted.output, HasSubstr("no broker answers")) << address;
    const Ended own = cultivar({"status", at});
    EXPECT_EQ(own.code, 0);
    EXPECT_THAT(own.err, HasSubstr("there is no search yet"));
  }
}

TEST_F(Users, CommandsThatStartTogetherAgreeOnTheKey) {
  std::vector<std::unique_ptr<Running>> brokers;
  for (const char* folder : {"a", "b", "c", "d"})
    brokers.push_back(start({"broker", "--dir", folder, "--listen=tcp://localhost:0"}));
  for (const auto& broker : brokers)
    EXPECT_EQ(cultivar({"status", "--broker", broker->await_line("listening on ")}).code, 0);
  EXPECT_TRUE(is_private(".local/share/cultivar"));
  EXPECT_EQ(fs::status(path(".local/share/cultivar/key")).permissions(), fs::perms{0600});
}

}  // namespace
}  // namespace cultivar
