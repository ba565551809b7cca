#include "support/files.h"
#include "support/text.h"
#include "tests/models/asking.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

std::string batch_line(const std::string& id, const HttpReply& reply) {
  return fmt::format(
      R"({{"custom_id":"{}","response":{{"status_code":{},"body":{}}},"error":null}})"
      "\n",
      id, reply.status, reply.body);
}

class Exchange : public testing::Test {
 protected:
  [[nodiscard]] fs::path path(const std::string& name) const { return folder_.path() / name; }

  [[nodiscard]] std::unique_ptr<Model> open() const {
    return open_model("exchange:" + path("").string());
  }

  [[nodiscard]] std::vector<std::string> names_in(const std::string& folder) const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator{path(folder)})
      names.push_back(entry.path().filename());
    return names;
  }

  bool waits(const std::string& id = "job-1") {
    return std::holds_alternative<Deferred>(ask(*model_, {.id = id}));
  }

  TempDir folder_;
  std::unique_ptr<Model> model_ = open();
};

TEST_F(Exchange, OpeningTouchesNothingAndProbingMakesTheFolders) {
  EXPECT_THAT(names_in(""), IsEmpty());
  model_->probe();
  EXPECT_THAT(names_in(""), UnorderedElementsAre("requests", "replies"));
}

TEST_F(Exchange, ProbeFailsWhereNoFolderCanBe) {
  write_file(path("requests"), "");
  EXPECT_THROW(model_->probe(), Unavailable);
}

TEST_F(Exchange, UnansweredRequestIsWrittenInBothForms) {
  const auto settings = Record<ModelSettings>::build([](auto set) { set.setExchangeName("big"); });
  EXPECT_THAT(std::get<Deferred>(ask(*model_, {.settings = settings})).advice,
              AllOf(HasSubstr(path("requests")), HasSubstr(path("replies"))));
  EXPECT_EQ(read_file(path("requests/job-1.md")), "You write kernels.\n\nMake it fast.\n");
  EXPECT_EQ(read_file(path("requests/job-1.jsonl")),
            R"({"body":{"max_completion_tokens":32000,"messages":[)"
            R"({"content":"You write kernels.","role":"system"},)"
            R"({"content":"Make it fast.","role":"user"}],"model":"big"},)"
            R"("custom_id":"job-1","method":"POST","url":"/v1/chat/completions"})"
            "\n");
}

TEST_F(Exchange, ReplyTooLargeToReadIsARefusalThatAnswersItsRequest) {
  EXPECT_TRUE(waits());
  write_file(path("replies/job-1.md"), "");
  fs::resize_file(path("replies/job-1.md"), 65 << 20);
  EXPECT_THAT(text_from(*model_), HasSubstr("over the limit"));
  EXPECT_THAT(names_in("requests"), IsEmpty());
}

TEST_F(Exchange, RequestIsWrittenOnce) {
  ask(*model_, {.user = "First."});
  ask(*open(), {.user = "Second."});
  EXPECT_THAT(read_file(path("requests/job-1.md")), HasSubstr("First."));
}

TEST_F(Exchange, PlainReplyCountsOnceItIsNotBlank) {
  write_file(path("replies/job-1.md"), " \n");
  EXPECT_TRUE(waits());
  write_file(path("replies/job-1.md"), "Done.\r\n");
  EXPECT_EQ(text_from(*model_), "Done.\n");
  EXPECT_EQ(completion_from(*model_)->getUsage().getOutputTokens(), 0);
}

TEST_F(Exchange, MisnamedReplyIsReportedOnce) {
  write_file(path("replies/job-1.txt"), "Done.");
  write_file(path("replies/job-1.md"), "");
  testing::internal::CaptureStderr();
  EXPECT_TRUE(waits());
  EXPECT_TRUE(waits());
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, HasSubstr("job-1.txt answers no request"));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST_F(Exchange, BinaryReplyIsReportedByName) {
  write_file(path("replies/job-1.md"), std::string{"D\0o\0", 4});
  EXPECT_THAT([&] { waits(); }, testing::ThrowsMessage<Unavailable>(HasSubstr("job-1.md")));
}

TEST_F(Exchange, AnsweredRequestMovesAsideAndKeepsItsReply) {
  EXPECT_TRUE(waits("job-1"));
  EXPECT_TRUE(waits("job-2"));
  write_file(path("replies/out.jsonl"), batch_line("job-1", chat_completion("Done.")));
  const auto completion = completion_from(*model_);
  EXPECT_EQ(str(completion->getText()), "Done.");
  EXPECT_EQ(completion->getUsage().getInputTokens(), 100);
  EXPECT_EQ(completion_from(*open()), completion);
  EXPECT_THAT(names_in("requests"), UnorderedElementsAre("job-2.md", "job-2.jsonl"));
  EXPECT_THAT(names_in("answered"), UnorderedElementsAre("job-1.md", "job-1.jsonl"));
}

TEST_F(Exchange, FailedLineIsARefusalWithItsCause) {
  write_file(path("replies/errors.jsonl"),
             batch_line("job-1", {500, R"({"error":{"message":"Broken."}})"}) +
                 R"({"custom_id":"job-2","response":null,"error":{"message":"Expired."}})");
  EXPECT_EQ(completion_from(*model_)->getEnding(), Completion::Ending::REFUSED);
  EXPECT_EQ(text_from(*model_), "HTTP 500: Broken.");
  EXPECT_EQ(text_from(*model_, {.id = "job-2"}), "Expired.");
}

TEST_F(Exchange, ReplyGoesBeforeARefusalOfTheSameRequest) {
  write_file(path("replies/a.jsonl"), batch_line("job-1", {500, "{}"}));
  write_file(path("replies/b.jsonl"), batch_line("job-1", chat_completion("Done.")));
  EXPECT_EQ(text_from(*model_), "Done.");
}

TEST_F(Exchange, HalfWrittenLineIsAwaitedInSilence) {
  const std::string line = batch_line("job-1", chat_completion("Done."));
  write_file(path("replies/out.jsonl"), line.substr(0, 40));
  testing::internal::CaptureStderr();
  EXPECT_TRUE(waits());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  write_file(path("replies/out.jsonl"), line);
  EXPECT_FALSE(waits());
}

TEST_F(Exchange, MalformedLineIsReportedOnceAndPassedOver) {
  write_file(path("replies/out.jsonl"), "\n{]\n");
  testing::internal::CaptureStderr();
  EXPECT_TRUE(waits());
  write_file(path("replies/out.jsonl"), "\n{]\n" + batch_line("job-1", chat_completion("Done.")));
  EXPECT_FALSE(waits());
  const std::string notes = testing::internal::GetCapturedStderr();
  EXPECT_THAT(split(trim(notes), '\n'), testing::ElementsAre(HasSubstr("out.jsonl:2")));
}

TEST_F(Exchange, UnchangedFileIsNotReadAgain) {
  const fs::path file = path("replies/out.jsonl");
  write_file(file, batch_line("job-1", chat_completion("One.")));
  const auto written = fs::last_write_time(file);
  EXPECT_EQ(text_from(*model_), "One.");
  write_file(file, batch_line("job-1", chat_completion("Two.")));
  fs::last_write_time(file, written);
  EXPECT_EQ(text_from(*model_), "One.");
}

}  // namespace
}  // namespace cultivar
