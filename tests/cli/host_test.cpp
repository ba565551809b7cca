#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <set>

#include "population/store/private_redis.h"
#include "sandbox/warden/process_tree.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"
#include "tests/support/container.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr fs::perms kProgram{0755};

/// The parameter is the sandbox. Whatever is orphaned becomes this process's child.
class Orphans : public Product, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    try {
      Sandbox::named(GetParam());
    } catch (const Unavailable& error) {
      GTEST_SKIP() << error.what();
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    write("task/start.cpp", R"(#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>
extern "C" void run(const float*, float, float*, int64_t) { prctl(PR_SET_NAME, "dozing"); sleep(400); }
)");
    write_file(path("tools/c++"),
               "#!/bin/sh\n[ $# = 1 ] && echo 1.0 && exit\nsetsid sleep 400 &\nsleep 400\n",
               kProgram);
  }
  void TearDown() override { prctl(PR_SET_CHILD_SUBREAPER, 0); }

  std::unique_ptr<Running> start_stalled(Arguments arguments, bool in_build) {
    arguments.insert(arguments.end(), {"--set", "worker.sandbox=" + GetParam(), "--set",
                                       "judge.call_timeout_seconds=400"});
    if (in_build) arguments.insert(arguments.end(), {"--set", "worker.cxx=tools/c++"});
    auto running = start(arguments);
    EXPECT_TRUE(eventually([&] { return descendant_named(in_build ? "sleep" : "dozing") != 0; }));
    return running;
  }

  static pid_t descendant_named(const std::string& name) {
    for (const pid_t each : ProcessTree{}.descendants().processes) {
      try {
        if (trim(read_file(fmt::format("/proc/{}/comm", each))) == name) return each;
      } catch (const InputError&) {
        continue;
      }
    }
    return 0;
  }

  static std::set<pid_t> descendants() {
    const std::vector<pid_t> all = ProcessTree{}.descendants().processes;
    return {all.begin(), all.end()};
  }

  /// Whether the descendants come to be no more than `before`.
  static bool dwindle_to(const std::set<pid_t>& before) {
    return eventually([&] {
      while (waitpid(-1, nullptr, WNOHANG) > 0) {
      }
      return std::ranges::includes(before, descendants());
    });
  }

  [[nodiscard]] std::size_t temporary_folders() const {
    return std::ranges::count_if(fs::recursive_directory_iterator{path("")}, [](const auto& entry) {
      const std::string name = entry.path().filename();
      return name.starts_with("cultivar-") && name != "cultivar-run";
    });
  }
};
INSTANTIATE_TEST_SUITE_P(Under, Orphans, testing::Values("bubblewrap", "landlock"),
                         [](const auto& each) { return each.param; });

TEST_P(Orphans, KilledRunLeavesNoProcessAndTheNextSweepsItsFolders) {
  const std::set<pid_t> before = descendants();
  for (const bool in_build : {false, true}) {
    const auto run = start_stalled({"run", "task", "--target", "cpu"}, in_build);
    run->signal(SIGKILL);
    run->wait();
    EXPECT_TRUE(dwindle_to(before)) << "in a build: " << in_build;
  }
  EXPECT_GT(temporary_folders(), 0);
  EXPECT_EQ(cultivar({"task", "task", "--target", "cpu"}).code, 0);
  EXPECT_EQ(temporary_folders(), 0);
}

TEST_P(Orphans, KilledWorkerLeavesNoProcess) {
  for (const bool in_build : {false, true}) {
    const std::string folder = in_build ? "building" : "running";
    const auto broker = start({"broker", "--dir", folder, "--listen", "tcp://127.0.0.1:0"});
    const std::string address = broker->await_line("listening on ");
    ASSERT_EQ(cultivar({"submit", "task", "--broker", address, "--target", "cpu"}).code, 0);
    const std::set<pid_t> before = descendants();
    const auto worker = start_stalled({"worker", "--broker", address, "--target", "cpu"}, in_build);
    worker->signal(SIGKILL);
    worker->wait();
    EXPECT_TRUE(dwindle_to(before)) << "in a build: " << in_build;
  }
}

TEST_P(Orphans, KilledJudgeLeavesNoRunner) {
  const std::set<pid_t> before = descendants();
  const auto check = start_stalled({"check", "task", "task/start.cpp"}, false);
  const pid_t judge = descendant_named("cultivar-judge");
  ASSERT_NE(judge, 0);
  kill(judge, SIGKILL);
  EXPECT_THAT(check->wait().err, HasSubstr("the judge was ended by SIGKILL"));
  EXPECT_TRUE(dwindle_to(before));
  EXPECT_EQ(temporary_folders(), 0);
}

class Doctor : public Product {
 protected:
  /// With no Python, which is slow to look at, and unless `whole` with no compiler and so no trial.
  int examine(Arguments arguments, bool whole = false) {
    arguments.insert(arguments.begin(),
                     {"doctor", "--json", "--target", "cpu", "--set", "worker.python=absent"});
    if (!whole) arguments.insert(arguments.end(), {"--set", "worker.cxx=absent"});
    const Ended ended = cultivar(arguments);
    diagnosis_ = ended.json();
    return ended.code;
  }

  /// "STATUS: DETAIL | REMEDY"
  [[nodiscard]] std::string finding(const std::string& subject) const {
    for (const Json& check : diagnosis_.at("checks")) {
      if (check.at("subject") != subject) continue;
      return fmt::format("{}: {} | {}", check.value("status", ""), check.value("detail", ""),
                         check.value("remedy", ""));
    }
    return "unchecked";
  }

  Json diagnosis_;
};

TEST_F(Doctor, PassesAHostThatJudgesAKernelInAContainer) {
  if (!has_landlock()) GTEST_SKIP() << "this kernel has no Landlock";
  in_container([&] { EXPECT_EQ(examine({}, true), 0) << diagnosis_; });
  EXPECT_EQ(diagnosis_.at("ready"), true);
  EXPECT_THAT(finding("sandbox"), HasSubstr("landlock, ABI"));
  EXPECT_THAT(finding("trial"), StartsWith("ok"));
  EXPECT_THAT(finding("python"), AllOf(StartsWith("warning"), HasSubstr("worker.python=PATH")));
  for (const char* unnamed : {"broker", "redis", "model"}) EXPECT_EQ(finding(unnamed), "unchecked");
}

TEST_F(Doctor, NamesEachRemedyAndWhatIsUntried) {
  Ended ended{};
  in_container(
      [&] {
        ended = cultivar({"doctor", "--set", "worker.cxx=absent", "--set", "worker.python=absent",
                          "--set", "worker.cache=task/reference.cpp/cache"});
      },
      true);
  EXPECT_EQ(ended.code, 3);
  for (const char* words :
       {"Remedy: install g++", "Remedy: allow unprivileged user namespaces", "worker.cache=DIR",
        "Trainium is untried on real hardware", "B200", "cannot yet work"}) {
    EXPECT_THAT(ended.out, HasSubstr(words));
  }
  const Ended mistyped = cultivar({"doctor", "--set", "worker.sandbox=landlok"});
  EXPECT_EQ(mistyped.code, 2);
  EXPECT_THAT(mistyped.err, HasSubstr("did you mean 'landlock'"));
}

TEST_F(Doctor, TellsNkiFromItsPlaceholder) {
  environment_.push_back("PYTHONPATH=" + path("modules").string());
  write("modules/torch.py", "raise ImportError('damaged')");
  const auto nki_finding = [&](const char* module) {
    write("modules/nki.py", module);
    EXPECT_EQ(examine({"--target", "neuron", "--set", "worker.python=python3"}), 3);
    return finding("nki");
  };
  EXPECT_THAT(nki_finding(""),
              AllOf(StartsWith("failed"), HasSubstr("placeholder | install nki and neuronx-cc")));
  EXPECT_EQ(nki_finding("simulate, __version__ = id, '0.6.0'"), "ok: nki 0.6.0 | ");
  EXPECT_THAT(finding("python"), StartsWith("failed: PyTorch does not import"));
}

TEST_F(Doctor, SaysWhetherRedisIsDurableEvenWhereConfigIsDenied) {
  const PrivateRedis server{path("redis")};
  Redis redis{server.address()};
  const Arguments flags{"--redis", "unix://" + server.address().socket};
  examine(flags);
  for (const char* subject : {"redis appendonly", "redis appendfsync", "redis maxmemory-policy"})
    EXPECT_THAT(finding(subject), StartsWith("ok"));

  redis.command({"CONFIG", "SET", "appendonly", "no"});
  redis.command({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
  redis.command({"ACL", "SETUSER", "default", "-config"});
  examine(flags);
  EXPECT_THAT(finding("redis appendonly"), AllOf(StartsWith("failed"), HasSubstr("set it to yes")));
  EXPECT_THAT(finding("redis appendfsync"), StartsWith("warning: this user may not read it"));
  EXPECT_THAT(finding("redis maxmemory-policy"), StartsWith("failed: it is allkeys-lru"));

  examine({"--redis", "unix://" + path("nothing").string()});
  EXPECT_THAT(finding("redis"), StartsWith("failed: cannot reach Redis"));
}

TEST_F(Doctor, ReachesTheBrokerAndModelThatAreNamed) {
  ASSERT_EQ(cultivar({"keygen", "key"}).code, 0);
  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0", "--key", "key"});
  const std::string address = broker->await_line("listening on ");
  const LoopbackServer model{in_turn({{200, "{}"}, {401, "{}"}})};
  const Arguments flags{"--broker", address, "--key", "key", "--model", "openai:m@" + model.url()};
  examine(flags);
  for (const char* subject : {"broker", "key", "model"})
    EXPECT_THAT(finding(subject), StartsWith("ok"));

  fs::permissions(path("key"), fs::perms{0644});
  examine(flags);
  EXPECT_THAT(finding("key"), AllOf(StartsWith("warning"), HasSubstr("chmod 600 key")));
  EXPECT_THAT(finding("model"), StartsWith("failed"));
  EXPECT_EQ(model.requests().size(), 2);

  write("key", "spoiled");
  examine({"--broker", address, "--key", "key"});
  for (const char* subject : {"broker", "key"})
    EXPECT_THAT(finding(subject), StartsWith("failed: key does not hold a key"));
}

}  // namespace
}  // namespace cultivar
