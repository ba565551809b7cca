#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Terminals : public Product {
 protected:
  /// The words that could take the place of the last.
  Arguments completions(Arguments words) {
    words.insert(words.begin(), "--complete");
    const Ended ended = cultivar(words);
    Arguments found;
    for (const std::string_view line : split(ended.out, '\n')) {
      if (!line.empty()) found.emplace_back(split(line, '\t')[0]);
    }
    return found;
  }

  /// What a program prints, with `cultivar` on its PATH.
  std::string output_of(const std::string& program, Arguments arguments, Arguments variables = {}) {
    arguments.insert(arguments.begin(), find_program(program).value_or(program));
    variables.push_back("PATH=" + (installation_root() / "bin").string() + ":/usr/bin:/bin");
    variables.push_back("HOME=" + path("").string());
    return run_command({arguments, variables, path("")}, Seconds{300}).output;
  }

  /// What a terminal is sent.
  std::string screen_of(const std::string& command, Arguments variables = {}) {
    variables.emplace_back("TERM=xterm");
    return output_of("script", {"-qec", "stty cols 120 rows 24; " + command, "/dev/null"},
                     variables);
  }
};

TEST_F(Terminals, EveryHelpEndsInAnExampleWhoseFlagsExist) {
  std::vector<Arguments> commands{{}};
  for (const std::string& name : completions({""})) commands.push_back({name});
  for (const std::string& name : completions({"skills", ""})) commands.push_back({"skills", name});
  ASSERT_GT(commands.size(), 20);
  for (Arguments command : commands) {
    const std::string called = join(command, " ");
    command.emplace_back("--help");
    const std::string help = cultivar(command).out;
    const std::size_t example = help.find("Example:\n  cultivar " + called);
    ASSERT_NE(example, std::string::npos) << called;
    if (called.empty()) continue;
    command.back() = "--";
    const Arguments flags = completions(command);
    for (const std::string_view word : split(trim(std::string_view{help}.substr(example)), ' ')) {
      if (!word.starts_with("--")) continue;
      EXPECT_THAT(flags, Contains(word)) << called;
    }
  }
}

TEST_F(Terminals, CompletionKnowsCommandsFlagsValuesAndSettingsAndLeavesPathsToTheShell) {
  EXPECT_THAT(completions({"st"}), ElementsAre("status", "steer", "stop"));
  EXPECT_THAT(completions({"status", "--json", "--wa"}), ElementsAre("--watch"));
  EXPECT_THAT(completions({"run", "task", "--target", "c"}), ElementsAre("cpu", "cuda"));
  EXPECT_THAT(completions({"run", "--set", "search.isl"}), ElementsAre("search.islands="));
  EXPECT_THAT(completions({"steer", "--task", "ban", "unf"}), ElementsAre("unfocus"));
  EXPECT_THAT(completions({"steer", "add", ""}), IsEmpty());
  EXPECT_THAT(completions({"run", "--dir", ""}), IsEmpty());
  EXPECT_THAT(completions({"nonsense", "--x", ""}), Contains("run"));
  EXPECT_THAT(cultivar({"completion", "bsh"}).err, HasSubstr("did you mean 'bash'"));
}

TEST_F(Terminals, BashAndFishCompleteThroughTheirScripts) {
  EXPECT_EQ(output_of("bash", {"-c", R"(source <(cultivar completion bash)
COMP_LINE='cultivar run --model openai:x --set search.plat' COMP_POINT=${#COMP_LINE}
_cultivar cultivar; echo "${COMPREPLY[@]}")"}),
            "search.plateau=\n");
  if (!find_program("fish")) GTEST_SKIP() << "fish is not installed";
  EXPECT_THAT(output_of("fish", {"--no-config", "-c", R"(cultivar completion fish | source
complete -C 'cultivar export --format gpu'; complete -C 'cultivar run ta')"}),
              AllOf(HasSubstr("gpu-mode"), HasSubstr("task/")));
}

TEST_F(Terminals, ZshCompletesThroughItsScript) {
  if (!find_program("zsh")) GTEST_SKIP() << "zsh is not installed";
  EXPECT_THAT(output_of("zsh", {"-fc", R"(zmodload zsh/zpty; zpty shell zsh -f
zpty -w shell 'autoload compinit; compinit -D -u; source <(cultivar completion zsh); echo re$()ady'
zpty -r shell said '*ready*'
zpty -w shell $'cultivar comple\tfi\t| head -n 1; echo do$()ne'
zpty -r shell said '*done*'; print -r -- $said)"}),
              HasSubstr("settings in fish"));
}

TEST_F(Terminals, WatchInAPipePrintsPlainLinesWithWhatIsLeftUntilTheSearchEnds) {
  write("task/start.cpp", napping_kernel("2000 0"));
  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  const std::string address = broker->await_line("listening on ");
  cultivar(
      {"submit", "task", "--broker", address, "--target", "cpu", "--time", "1h", "--usd", "5"});
  EXPECT_THAT(output_of("bash", {"-c", "cultivar status --watch --interval 1h | head -n 1"}),
              AllOf(HasSubstr("0s, 1h00m left"), HasSubstr("$0.00, $5.00 left")));

  EXPECT_TRUE(eventually([&] {
    return output_of("bash", {"-c", "cultivar status --watch | head -n 1"})
               .find("no worker offers cpu") != std::string::npos;
  }));

  const auto lines = start({"status", "--watch", "--interval", "0.1", "--broker", address});
  const auto json = start({"status", "--watch", "--interval", "0.1", "--json"});
  const auto worker = start({"worker", "--broker", address, "--target", "cpu"});
  const Ended watched = lines->wait();
  EXPECT_EQ(watched.code, 0);
  EXPECT_THAT(watched.out, AllOf(HasSubstr("| best "), EndsWith("| finished\n"),
                                 Not(HasSubstr("\x1b")), Not(HasSubstr("\r"))));
  EXPECT_EQ(json->wait().lines().back().at("state"), "finished");
  EXPECT_THAT(cultivar({"status"}).out, AllOf(HasSubstr("(search 1)"), HasSubstr("left of 1h00m")));
}

TEST_F(Terminals, WatchStaysOneWholeTableAsTheTerminalShrinksAndGrows) {
  if (!find_program("tmux")) GTEST_SKIP() << "tmux is not installed";
  write("task/start.cpp", napping_kernel("2000 0"));
  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  const std::string address = broker->await_line("listening on ");
  ASSERT_EQ(
      cultivar({"submit", "task", "--broker", address, "--target", "cpu", "--time", "1h"}).code, 0);
  // In the foreground, so that the server ends with this test.
  const std::string socket = path("tmux");
  const Process server{
      {.arguments = {*find_program("tmux"), "-D", "-f", "/dev/null", "-S", socket}}};
  ASSERT_TRUE(eventually([&] { return fs::exists(socket); }));
  const auto tmux = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), {"-S", socket});
    return output_of("tmux", arguments);
  };
  // Its first lines keep the table off the top, where the cursor would stop by itself.
  tmux({"new-session", "-d", "-x", "120", "-y", "24",
        fmt::format("echo; echo; echo; cd '{}'; exec '{}' status --watch --interval 1h",
                    path("").string(), (installation_root() / "bin/cultivar").string())});
  std::string screen;
  const auto comes_to_show = [&](const std::string& pattern) {
    return eventually([&] {
      screen = trim(tmux({"capture-pane", "-p"}));
      return testing::Value(screen, testing::MatchesRegex(pattern));
    });
  };
  const std::string wide =
      "#  task [^\n]*time left[^\n]*\n1  scale[^\n]*\n(#1[^\n]*\n)?0 workers.*way";
  ASSERT_TRUE(comes_to_show(wide)) << screen;
  tmux({"resize-window", "-x", "16", "-y", "12"});
  ASSERT_TRUE(comes_to_show("#  task   st...\n1  scale  ru...\n(#1[^\n]*\n)?0 workers \\| ..."))
      << screen;
  tmux({"resize-window", "-x", "16", "-y", "2"});
  ASSERT_TRUE(comes_to_show("and 1 more; ...")) << screen;
  tmux({"resize-window", "-x", "120", "-y", "24"});
  ASSERT_TRUE(comes_to_show(wide)) << screen;
}

TEST_F(Terminals, PooledSearchIsNotHeldToItsOwnBudget) {
  write("task/start.cpp", napping_kernel("0"));
  ASSERT_EQ(cultivar({"init", "other", "--target", "cpu"}).code, 0);
  const Ended run = cultivar({"run", "task", "other", "--candidates", "2", "--usd", "5"});
  EXPECT_THAT(run.out, HasSubstr("$2.50 to a pool; 2 candidates to a pool"));
  EXPECT_THAT(cultivar({"status", "--watch"}).out,
              AllOf(HasSubstr(" judged"), Not(HasSubstr(" of 2")), Not(HasSubstr("left"))));
}

TEST_F(Terminals, ScreenIsRedrawnInColourUnlessNoColorIsSet) {
  write("task/start.cpp", napping_kernel("2000 0"));
  EXPECT_THAT(screen_of("cultivar run task --time 1h"),
              ContainsRegex("\r\x1b\\[K\x1b\\[1mscale \\| [0-9a-z]+, [0-9a-z]+ left"));
  EXPECT_THAT(screen_of("cultivar status --watch"),
              AllOf(HasSubstr("speed-up"), HasSubstr("#1: no knob setting is left"),
                    HasSubstr("\x1b[32m1  scale  finished")));
  EXPECT_THAT(screen_of("cultivar status --watch; cultivar nonsense", {"NO_COLOR=1"}),
              AllOf(HasSubstr("1  scale  finished"), HasSubstr("cultivar: there is no"),
                    Not(ContainsRegex("\x1b\\[[0-9]+m"))));
}

}  // namespace
}  // namespace cultivar
