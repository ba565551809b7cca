// Models that are programs on this host.

#include <csignal>
#include <thread>

#include "protocol/settings.h"
#include "support/files.h"
#include "tests/models/asking.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Programs : public WithoutKeys {
 protected:
  std::unique_ptr<Model> open(const std::string& spec,
                              const std::vector<std::string>& settings = {}, bool times = true) {
    setenv("OPENAI_API_KEY", "sk-made-up-for-this-test", 1);
    return open_model(spec, {with_overrides({}, settings)->getWorker(), times});
  }

  std::unique_ptr<Model> open_local(const std::string& flags = "", bool times = true) {
    write_file(folder_.path() / "tiny.gguf", "");
    return open(
        "local:" + (folder_.path() / "tiny.gguf").string(),
        {"worker.llama_server=tests/models/llama_stand_in.py", "worker.llama_flags=" + flags},
        times);
  }

  Record<Completion> printing(const std::string& output) {
    write_file(folder_.path() / "output", output);
    return completion_from(*open("command:cat " + (folder_.path() / "output").string()));
  }

  static void await_state(const std::string& process, char state) {
    const auto is_there = [&] {
      return read_file("/proc/" + process + "/stat").find(std::string{") "} + state) !=
             std::string::npos;
    };
    for (int i = 0; i < 3000 && !is_there(); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    EXPECT_TRUE(is_there()) << state;
  }

  TempDir folder_;
};

TEST_F(Programs, NamesHoldNoPathOrArgument) {
  EXPECT_EQ(model_name("command:/opt/agent -p --token x"), "command:agent");
  EXPECT_EQ(model_name("local:models/tiny.gguf"), "local:tiny");
  EXPECT_EQ(model_name("local:tiny"), "local:tiny");
  EXPECT_THROW(model_name("command:KEY=secret agent"), InputError);
}

TEST_F(Programs, CommandGetsThePromptAsTextAndNoKey) {
  EXPECT_THAT(text_from(*open("command:cat; env"), {.user = "$(echo ran) `x`"}),
              AllOf(HasSubstr("$(echo ran) `x`"), HasSubstr("PATH="), Not(HasSubstr("OPENAI"))));
}

TEST_F(Programs, KeyThatIsGrantedToACommandStaysOutOfItsReply) {
  EXPECT_THAT(text_from(*open("command:env", {"worker.command_variables=A, OPENAI_API_KEY"})),
              HasSubstr("OPENAI_API_KEY=[OPENAI_API_KEY]"));
}

TEST_F(Programs, EachAgentsJsonIsRead) {
  const auto priced = printing(
      R"({"result": "a", "total_cost_usd": 0.25, "usage": {"input_tokens": 1, "cache_read_input_tokens": 2}})");
  EXPECT_EQ(str(priced->getText()), "a");
  EXPECT_EQ(priced->getUsd(), 0.25);
  EXPECT_EQ(priced->getUsage().getInputTokens(), 3);
  for (const char* output :
       {"{\n\"response\": \"b\"\n}",
        "{\"type\": \"step_start\"}\n{\"type\": \"text\", \"part\": {\"text\": \"b\"}}\n",
        R"({"item": {"type": "agent_message", "text": "a"}})"
        "\n"
        R"({"item": {"type": "agent_message", "text": "b"}})"}) {
    EXPECT_EQ(str(printing(output)->getText()), "b");
  }
  EXPECT_THAT(message_of<Unanswered>(
                  [&] { printing(R"({"type": "turn.failed", "error": {"message": "log in"}})"); }),
              HasSubstr("log in"));
}

TEST_F(Programs, CommandThatIsMissingFailsOrHangsSaysSo) {
  EXPECT_THROW(open("command:no-such-agent -p")->probe(), PermanentlyUnavailable);
  EXPECT_THAT(message_of<Unanswered>([&] { ask(*open("command:echo no login >&2; exit 4")); }),
              HasSubstr("exited with code 4: no login"));
  const Query hurried{.settings = Record<ModelSettings>::build([](ModelSettings::Builder settings) {
                        settings.setTimeoutSeconds(0.1);
                      })};
  EXPECT_THAT(message_of<Unanswered>([&] { ask(*open("command:sleep 600"), hurried); }),
              HasSubstr("no reply"));
}

TEST_F(Programs, LocalServerGetsNoKeyAndNoGpuThatIsTimed) {
  EXPECT_THAT(text_from(*open_local("--ctx-size 512")),
              AllOf(HasSubstr("tiny.gguf --ctx-size 512 --device none --host 127.0.0.1"),
                    HasSubstr("'CUDA_VISIBLE_DEVICES': ''"), Not(HasSubstr("OPENAI"))));
  EXPECT_THAT(text_from(*open_local("", false)), Not(HasSubstr("--device")));
}

TEST_F(Programs, LocalServerHoldsStillAndIsStartedAgainIfItDies) {
  const auto model = open_local();
  const std::string first = std::to_string(std::stoi(text_from(*model)));
  model->hold_still(true);
  await_state(first, 'T');
  model->hold_still(false);
  EXPECT_THAT(text_from(*model), testing::StartsWith(first));

  kill(std::stoi(first), SIGKILL);
  await_state(first, 'Z');
  EXPECT_THAT(text_from(*model), Not(testing::StartsWith(first)));
}

TEST_F(Programs, LocalServerThatCannotStartSaysWhy) {
  EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { open_local("--bad-flag")->probe(); }),
              HasSubstr("unknown argument"));
  EXPECT_THAT(message_of<InputError>([&] { open("local:gone.gguf", {"worker.llama_server=sh"}); }),
              HasSubstr("no file gone.gguf"));
}

}  // namespace
}  // namespace cultivar
