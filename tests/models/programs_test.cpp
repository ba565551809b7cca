// Models that are programs on this host.

#include <csignal>
#include <thread>

#include "models/agent_output.h"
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

TEST_F(Programs, ArrayOfEventsIsReadToItsResult) {
  const auto reply = printing(R"([{"type": "system", "subtype": "api_retry", "error": "busy"},
      {"type": "assistant", "message": {"usage": {"output_tokens": 7}}},
      {"type": "result", "result": "a", "total_cost_usd": 0.5, "usage": {"output_tokens": 7}}])");
  EXPECT_EQ(str(reply->getText()), "a");
  EXPECT_EQ(reply->getUsd(), 0.5);
  EXPECT_EQ(reply->getUsage().getOutputTokens(), 7);
  EXPECT_THAT(
      message_of<Unanswered>([&] { printing(R"([{"is_error": true, "result": "log in"}])"); }),
      HasSubstr("log in"));
}

TEST(AgentReport, RunningAgentsMessagesAreEachCountedOnce) {
  const AgentReport report = read_agent_report(
      R"({"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 5, "output_tokens": 1}}}
{"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 5, "output_tokens": 2}}}
{"type": "assistant", "message": {"id": "b", "usage": {"input_tokens": 9, "output_tokens": 3}}}
{"type": "assi)");
  EXPECT_EQ(report.completion->getUsage().getInputTokens(), 14);
  EXPECT_EQ(report.completion->getUsage().getOutputTokens(), 5);
}

TEST_F(Programs, StreamOfMessagesIsJoinedAndItsResultDecides) {
  const std::string stream = R"({"type": "message", "role": "user", "content": "The prompt."}
{"type": "message", "role": "assistant", "content": "Looking.", "delta": true}
{"type": "tool_result", "status": "error", "error": {"message": "no file"}}
{"type": "message", "role": "assistant", "content": "Do", "delta": true}
{"type": "message", "role": "assistant", "content": "ne.", "delta": true}
{"type": "error", "severity": "warning", "message": "a loop"}
)";
  const std::string error =
      R"({"type": "error", "severity": "error", "message": "too many turns"})";
  const auto reply = printing(stream + error + R"(
{"type": "result", "status": "success", "stats": {"total_tokens": 90, "input_tokens": 30, "output_tokens": 5, "cached": 10, "models": {"m": {"total_tokens": 90}}}})");
  EXPECT_EQ(str(reply->getText()), "Looking.\nDone.");
  EXPECT_EQ(reply->getUsage().getInputTokens(), 30);
  EXPECT_EQ(reply->getUsage().getCacheReadTokens(), 10);
  EXPECT_EQ(reply->getUsage().getOutputTokens(), 60);
  EXPECT_EQ(str(printing(stream)->getText()), "Looking.\nDone.");
  for (const std::string& end :
       {error + "\n" + R"({"type": "result", "status": "error"})",
        std::string{
            R"({"type": "result", "status": "error", "error": {"message": "too many turns"}})"}}) {
    EXPECT_THAT(message_of<Unanswered>([&] { printing(stream + end); }),
                HasSubstr("failed: too many turns"));
  }
}

TEST_F(Programs, AgentsReasoningIsCountedAsOutput) {
  const std::string step =
      R"({"type": "step_finish", "part": {"cost": 0.25, "tokens": {"input": 5, "output": 1, "reasoning": 20, "cache": {"read": 10}}}})"
      "\n";
  for (const std::string& output :
       {step + step, std::string{R"({"response": "a", "stats": {"models": {"m": {"tokens":
           {"prompt": 30, "cached": 20, "candidates": 2, "thoughts": 40}}}}})"}}) {
    const auto reply = printing(output);
    EXPECT_EQ(reply->getUsage().getInputTokens(), 30);
    EXPECT_EQ(reply->getUsage().getCacheReadTokens(), 20);
    EXPECT_EQ(reply->getUsage().getOutputTokens(), 42);
  }
  EXPECT_EQ(printing(step + step)->getUsd(), 0.5);
}

TEST_F(Programs, OutputTooLargeToReadIsARefusal) {
  EXPECT_THAT(text_from(*open("command:head -c 68000000 /dev/zero")), HasSubstr("over the limit"));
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

TEST_F(Programs, LocalServerHasASecretThatItsCommandLineDoesNotShow) {
  const std::string said = text_from(*open_local());
  EXPECT_THAT(said, HasSubstr("'LLAMA_API_KEY': '[key]'"));
  EXPECT_EQ(said.find("[key]"), said.rfind("[key]"));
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
