#include <csignal>

#include "tests/cli/sessions/scripted.h"
#include "tests/models/loopback_server.h"
#include "tests/support/container.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kPrice = "--set=model.prices=agent:agent.sh=1/1";

class Sessions : public Scripted {
 protected:
  /// Runs the search until its first session has ended, and gives the line that says so.
  std::string one_session(const Arguments& more = {}) {
    const auto run = start(search("agent:./agent.sh", more));
    std::string line = run->await_line("the session of attempt 1 made ");
    run->signal(SIGINT);
    ended_ = run->wait();
    return line;
  }

  Ended ended_;
};

TEST_F(Sessions, SlowFastAndSlowTriesAreAllKeptAndTheFastOneIsCrowned) {
  script(R"(
grep -q 'cultivar try kernel.cpp' && grep -q 'kNap = 8000' parents/1.cpp || exit 9
test -s skills/vectorise-inner-loop.md && ! test -e skills/wgmma.md || exit 8
for each in 20000 0 30000; do
  nap $each
  cultivar try k.cpp --idea "Nap for $each." --json || exit 7
done >tried
printf '# What helped\r\n- Not napping.\r\n# What did not help\r\n- Napping more.\r\n' >NOTES.md
sed 's/^/tried: /' tried)");
  const Ended run = cultivar(search("agent:./agent.sh", {"--candidates=4"}));
  ASSERT_EQ(run.code, 0) << run.err;

  std::vector<std::string> ideas;
  for (const Json& variant : variants_with("operator", "session")) {
    EXPECT_EQ(variant.at("verdict"), "pass");
    EXPECT_EQ(variant.at("parents"), Json::array({1}));
    ideas.push_back(variant.at("idea"));
  }
  EXPECT_THAT(ideas, ElementsAre("Nap for 20000.", "Nap for 0.", "Nap for 30000."));
  EXPECT_EQ(run.json().at("champion").at("id"), 3);
  EXPECT_EQ(run.json().at("champion").at("operator"), "session");

  const Json attempt = first_attempt();
  EXPECT_EQ(attempt.at("operator"), "session");
  EXPECT_EQ(attempt.at("tries"), Json::array({2, 3, 4}));
  EXPECT_EQ(attempt.at("child"), 3);
  EXPECT_EQ(attempt.at("kind"), "win");
  EXPECT_EQ(attempt.at("ending"), "finished");
  EXPECT_THAT(cultivar({"steer"}).out,
              AllOf(testing::ContainsRegex("win +Not napping. .an agent's note."),
                    testing::ContainsRegex("trap +Napping more."), HasSubstr("Nap for 0. [")));

  const Json first =
      Ended{.out = replace_all(text_of(first_completion().at("text")), "tried: ", "")}.lines().at(
          0);
  EXPECT_EQ(first.at("verdict"), "pass");
  EXPECT_GT(first.at("latency_us"), 20000);
  const Json rivals = first.at("workloads").at(0).at("rivals");
  for (const char* rival : {"start_latency_us", "reference_latency_us", "bound_us"})
    EXPECT_GT(rivals.at(rival), 0) << rival;
}

TEST_F(Sessions, InstrumentsAnswerInTheWorkspaceAndOnlyNewKernelsUseTries) {
  script(R"(
say() { "$@" 2>&1; echo "[$2 gave $?]"; }
nap 0; echo 'static int idle() { int unused; return 0; }' >>k.cpp
say cultivar build k.cpp
say cultivar disassemble k.cpp
say cultivar profile parents/1.cpp
nap '6000;  \/\/ knob: 6000 3000 1'; sed -i 's/ 1;$/ 1/' k.cpp
mkdir deeper; cd deeper
say cultivar sweep ../k.cpp
say cultivar try ../k.cpp
sed 's/gain \* x/gain + x/' ../k.cpp >wrong.cpp
say cultivar try wrong.cpp
nap 5
say cultivar try k.cpp
echo 'int n = 1;  // knob: ' >>k.cpp
say cultivar build k.cpp)");
  EXPECT_EQ(one_session({"--set=session.tries=2"}), "2 tries, and finished");

  const std::string said = first_completion().at("text");
  std::size_t at = 0;
  for (const char* words :
       {"unused variable",      "[build gave 0]", "<run>:",        "ret",
        "[disassemble gave 0]", "pass: ",         "Its profile",   "2 tries left",
        "[profile gave 0]",     "| champion |",   "| kNap=1 |",    "[sweep gave 0]",
        "1 try left",           "[try gave 0]",   "but should be", "[try gave 1]",
        "no try is left",       "[try gave 2]",   "k.cpp: ",       "[build gave 2]"}) {
    at = said.find(words, at);
    ASSERT_NE(at, std::string::npos) << words << " is not in its place in:\n" << said;
  }
  EXPECT_EQ(variants_with("operator", "session").size(), 2);
  EXPECT_EQ(variants_with("operator", "knob").size(), 2);
}

struct Misbehaviour {
  const char* name;
  const char* script;
  const char* ending;
  const char* setting = "session.tries=1";
};

class MisbehavingAgent : public Sessions, public testing::WithParamInterface<Misbehaviour> {};

TEST_P(MisbehavingAgent, IsEndedWithItsTryAndNotesKept) {
  script(fmt::format(
      "printf '# What helped\\n- It began well.' >NOTES.md; nap 0; cultivar try k.cpp >&2\n{}",
      GetParam().script));
  EXPECT_THAT(one_session({"--set", GetParam().setting}),
              AllOf(testing::StartsWith("1 try, and "), HasSubstr(GetParam().ending)));
  EXPECT_EQ(variants_with("operator", "session").at(0).at("idea"), "no idea stated");
  EXPECT_THAT(cultivar({"steer"}).out, HasSubstr("It began well."));
  const Ended resumed = cultivar({"run", "--json", "--set=search.knob_trials=0"});
  EXPECT_EQ(resumed.json().at("champion").at("operator"), "session") << resumed.err;
}

INSTANTIATE_TEST_SUITE_P(
    That, MisbehavingAgent,
    testing::Values(
        Misbehaviour{"Hangs", "sleep 9999", "session.seconds", "session.seconds=10"},
        Misbehaviour{"Crashes", "kill -SEGV $$", "SIGSEGV"},
        Misbehaviour{"FloodsItsOutput", "yes | head -c 70000000; sleep 9999", "printing over"},
        Misbehaviour{"FloodsWithTries", "for n in $(seq 99); do nap $n; cultivar try k.cpp; done",
                     "no try left"},
        Misbehaviour{"FloodsItsQueue", "cd queue; touch $(seq -f x%g.cpp 1100); sleep 9999",
                     "was ended for"},
        Misbehaviour{"FloodsItsFolder",
                     "for n in 1 2 3 4 5; do fallocate -l 250M $n; done; sleep 9999",
                     "MiB of files"},
        Misbehaviour{
            "Overspends",
            R"(echo Starting.; echo '{"type": "step_finish", "part": {"cost": 5.5}}'; sleep 9999)",
            "session.usd"}),
    [](const auto& each) { return each.param.name; });

TEST_F(Sessions, KilledRunGoesOnWithTheSameSessionAndAnInterruptedOneKeepsItsNotes) {
  const auto has_tries = [&](std::size_t count) {
    return eventually([&] { return variants_with("operator", "session").size() == count; });
  };
  script("nap 0; cultivar try k.cpp; sleep 9999");
  const auto killed = start(search("agent:./agent.sh"));
  ASSERT_TRUE(has_tries(1));
  killed->signal(SIGKILL);
  killed->wait();

  script(
      "cat results/STATUS.md; printf '# What helped\\n- Cut short.' >NOTES.md; nap 1; cultivar try "
      "k.cpp; sleep "
      "9999");
  const auto interrupted = start(search("agent:./agent.sh"));
  ASSERT_TRUE(has_tries(2));
  interrupted->signal(SIGINT);
  EXPECT_EQ(interrupted->wait().code, 0);
  EXPECT_EQ(first_attempt().at("tries"), Json::array({2, 3}));
  EXPECT_THAT(text_of(first_attempt().at("ending")), HasSubstr("stopped"));
  EXPECT_THAT(text_of(first_completion().at("text")), HasSubstr("9 tries left"));
  EXPECT_THAT(cultivar({"steer"}).out, HasSubstr("Cut short."));
}

TEST_F(Sessions, SpendCountsAgainstTheDollarBudget) {
  script(R"(nap $(od -An -N2 -tu2 /dev/urandom | tr -d ' '); cultivar try k.cpp >&2
test "$CULTIVAR_SESSION_USD" = 2 && echo '{"result": "Done.", "total_cost_usd": 0.75}')");
  EXPECT_THAT(cultivar(search("agent:./agent.sh", {"--usd=3"})).err, HasSubstr("model.prices"));
  const Json summary =
      cultivar(search("agent:./agent.sh", {"--usd=3", "--set=session.usd=2", kPrice})).json();
  EXPECT_EQ(summary.at("model_calls"), 2);
  EXPECT_EQ(summary.at("usd"), 1.5);
  EXPECT_THAT(text_of(summary.at("reason")), HasSubstr("lower session.usd"));
}

TEST_F(Sessions, ResultFollowsItsTryToTheTitle) {
  script(R"(nap 0
until cultivar try k.cpp --json | grep -q '"champion":true'; do sleep 0.2; done)");
  EXPECT_EQ(one_session({"--set=session.seconds=120"}), "1 try, and finished");
}

TEST_F(Sessions, AgentThatCannotStartFailsTheSearchAtNoCostAndSaysWhy) {
  script("echo 'Please log in.'");
  const Ended run = cultivar(search("agent:./agent.sh", {"--usd=20", kPrice}));
  EXPECT_EQ(run.code, 3);
  EXPECT_EQ(run.json().at("usd"), 0);
  EXPECT_THAT(run.err, AllOf(HasSubstr("Please log in."), HasSubstr("worker.command_variables")));
  EXPECT_THAT(cultivar(search("agent:no-such-agent -p")).err, HasSubstr("cannot find the program"));
  EXPECT_THAT(cultivar({"try", "task/start.cpp"}).err, HasSubstr("in no session's workspace"));
}

TEST_F(Sessions, AgentIsRefusedAViewOfTheStoreOrAnOpenRedis) {
  script("");
  const Ended wide = cultivar(search("agent:./agent.sh", {"--set=worker.readable=."}));
  EXPECT_EQ(wide.code, 2);
  EXPECT_THAT(wide.err, HasSubstr("holds the store"));
  EXPECT_THAT(cultivar(search("agent:./agent.sh", {"--redis=redis://127.0.0.1:1"})).err,
              HasSubstr("give that Redis a password"));
}

/// With "none", it shows that the sandbox is what stops the agent.
class ConfinedAgent : public Sessions, public testing::WithParamInterface<const char*> {};

TEST_P(ConfinedAgent, HasItsWorkspaceNamedFoldersAndTheNetworkAndNothingElse) {
  if (GetParam() == std::string_view{"landlock"} && !has_landlock())
    GTEST_SKIP() << "this kernel has no Landlock";
  const LoopbackServer provider{[](const HttpRequest&) { return HttpReply{.body = "hello"}; }};
  write("shared/guide", "text");
  write("private", "text");
  ASSERT_EQ(cultivar({"keygen", "cluster.key"}).code, 0);
  environment_ = {"GRANTED=made-up-key-for-this-test", "WITHHELD=text"};
  // The broker's address is left where the agent may read it, as if it had guessed.
  script(replace_all(replace_all(R"sh(
can() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "can $what"; fi; }
python() { /usr/bin/python3 -IS -c "$@"; }
until test -s @/shared/address; do sleep 0.1; done
can 'write its workspace' touch own "$HOME/own"
can 'read what is named' cat @/shared/guide
can 'reach the network' python 'import urllib.request as u; assert u.urlopen("URL").read()'
can 'write what is named' sh -c 'echo >@/shared/guide'
can 'forge results' sh -c 'echo >results/STATUS.md'
can 'read other files' cat @/private
can 'read the key' cat @/cluster.key
can 'list the store' ls @/cultivar-run/store
can 'list the cache' ls @/.cache/cultivar/builds
can 'read the worker' cat /proc/$(cat @/shared/pid)/environ
can 'see other variables' printenv WITHHELD
can 'reach the broker' python 'import socket, sys; socket.socket(1).connect(sys.argv[1][6:])' $(cat @/shared/address)
nap 0; echo "// $GRANTED" >>k.cpp; printf "# What helped\n- $GRANTED" >NOTES.md
can try cultivar try k.cpp)sh",
                                 "@/", path("").string()),
                     "URL", provider.url()));
  const bool is_confined = GetParam() != std::string_view{"none"};
  const auto run = start(
      search("agent:./agent.sh",
             {"--candidates=2", "--key=cluster.key", "--set=worker.readable=shared",
              "--set=worker.command_variables=GRANTED",
              is_confined ? fmt::format("--set=worker.sandbox={}", GetParam()) : "--no-sandbox"}));
  run->await_line("searching on");
  write("shared/pid", std::to_string(run->pid()));
  write("shared/address", read_file(path("cultivar-run/broker.address")));
  const Ended ended = run->wait();
  ASSERT_EQ(ended.code, 0) << ended.err;

  const std::string otherwise =
      "can write what is named\ncan forge results\ncan read other files\ncan read the key\n"
      "can list the store\ncan list the cache\ncan read the worker\ncan reach the broker\n";
  EXPECT_EQ(first_completion().at("text"),
            "can write its workspace\ncan read what is named\ncan reach the network\n" +
                (is_confined ? "" : otherwise) + "can try\n");
  EXPECT_THAT(cultivar({"show", "2", "--source"}).out + cultivar({"steer"}).out,
              AllOf(HasSubstr("// [GRANTED]"), Not(HasSubstr("made-up-key"))));
}

INSTANTIATE_TEST_SUITE_P(By, ConfinedAgent, testing::Values("bubblewrap", "landlock", "none"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cultivar
