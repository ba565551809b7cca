// What each leaderboard can answer, from stand-ins. tests/cli/ has the command around it.

#include <fmt/chrono.h>
#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <map>

#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/artefact.h"
#include "tests/models/loopback_server.h"
#include "tests/support/message_of.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Sends a file for the sample task, with its tickets in a folder of its own.
class Boards : public testing::Test {
 protected:
  Boards() {
    set_variable("HOME", folder_.path());
    set_variable("XDG_DATA_HOME", folder_.path());
    write_file(folder_.path() / "main", "the kernel");
  }

  ~Boards() override {
    for (const auto& [name, value] : before_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set_variable(const std::string& name, const std::string& value) {
    before_.emplace(name, environment_variable(name));
    setenv(name.c_str(), value.c_str(), 1);
  }

  [[nodiscard]] Record<Submitted> submit_to(std::string_view format,
                                            const SubmitOptions& options) const {
    const Winner winner{.task = sample_task(),
                        .originals = Record<Originals>::build(
                            [](Originals::Builder named) { named.setLeaderboard("scale"); }),
                        .gpu = "B200"};
    return export_format(format).submit(winner, folder_.path() / "main", Ticket{"key"}, options);
  }

  TempDir folder_;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

class SolBoard : public Boards {
 protected:
  SolBoard() {
    set_variable("SOL_EXECBENCH_URL", site_.url());
    set_variable("SOL_EXECBENCH_TOKEN", "secret");
  }

  /// It gives these standings in turn, and then the last one for ever.
  void answer(const std::vector<std::string>& standings) {
    std::vector<HttpReply> replies;
    replies.reserve(standings.size());
    for (const std::string& each : standings) replies.push_back({200, R"({"data": )" + each + "}"});
    standings_ = in_turn(replies);
  }

  [[nodiscard]] Record<Submitted> submit(bool publish = false) const {
    return submit_to("sol-execbench", {Seconds{600}, publish});
  }

  [[nodiscard]] std::vector<std::string> posts() const {
    std::vector<std::string> paths;
    for (const HttpRequest& request : site_.requests()) {
      if (request.method == "POST") paths.push_back(request.path);
    }
    return paths;
  }

  static constexpr const char* kAccepted = R"({"status": "COMPLETED", "is_correct": true})";
  static constexpr const char* kUpload = "/api/submissions/upload";

  LoopbackServer::Handler standings_;
  LoopbackServer site_{[this](const HttpRequest& request) -> HttpReply {
    if (request.method == "POST") return {200, R"({"data": {"submission_id": 41}})"};
    if (request.path != "/api/kernels") return standings_(request);
    return {200, fmt::format(R"({{"data": {{"kernels": [{{"id": 7, "name": "{}"}}]}}}})",
                             sample_task()->getName())};
  }};
};

TEST_F(SolBoard, SitesOwnFailureIsAnOutageAfterWhichTheKernelIsSentAgain) {
  answer({R"({"status": "SYSTEM_ERROR", "error_log": "no worker for secret"})", kAccepted});
  EXPECT_THAT(message_of<Unavailable>([&] { return submit(); }),
              AllOf(HasSubstr("itself failed on submission 41"), HasSubstr("no worker"),
                    Not(HasSubstr("secret"))));
  EXPECT_EQ(submit()->getState(), Submitted::State::ACCEPTED);
  EXPECT_THAT(posts(), ElementsAre(kUpload, kUpload));
}

TEST_F(SolBoard, OutageThatAnEarlierReleaseKeptAsARejectionIsSentAgain) {
  Ticket{"key"}.keep(Record<Submitted>::build([](Submitted::Builder old) {
    old.setState(Submitted::State::REJECTED);
    old.setDetail("system_error");
  }));
  answer({kAccepted});
  EXPECT_EQ(submit()->getState(), Submitted::State::ACCEPTED);
}

TEST_F(SolBoard, RejectionComesWithTheSitesReasonAndIsFinal) {
  answer({R"({"status": "FAILED", "error_log": "nvcc:\nno such flag"})"});
  EXPECT_EQ(str(submit()->getDetail()), "failed: nvcc: no such flag");
  EXPECT_EQ(submit(true)->getState(), Submitted::State::REJECTED);
  EXPECT_THAT(posts(), ElementsAre(kUpload));

  Ticket{"key"}.withdraw();
  answer({R"({"status": "COMPLETED", "is_correct": true, "is_disqualified": true,
              "disqualification_reason": "it caches outputs", "error_log": null})"});
  EXPECT_EQ(str(submit()->getDetail()), "disqualified: it caches outputs");
}

TEST_F(SolBoard, SubmissionIsPrivateUntilItIsPublishedOnce) {
  answer({kAccepted});
  EXPECT_FALSE(submit()->getPublished());
  EXPECT_THAT(site_.requests().at(1).body, HasSubstr("\r\n\r\nprivate\r\n"));
  EXPECT_TRUE(submit(true)->getPublished());
  EXPECT_TRUE(submit(true)->getPublished());
  EXPECT_THAT(posts(), ElementsAre(kUpload, "/api/submissions/41/make-public"));
}

TEST_F(SolBoard, WhatIsPublicAlreadyIsNotPublishedAgain) {
  answer({kAccepted});
  EXPECT_TRUE(submit(true)->getPublished());
  EXPECT_THAT(site_.requests().at(1).body, HasSubstr("\r\n\r\nrelease\r\n"));

  Ticket{"key"}.withdraw();
  answer(
      {kAccepted, R"({"status": "COMPLETED", "is_correct": true, "submission_mode": "release"})"});
  EXPECT_FALSE(submit()->getPublished());
  EXPECT_TRUE(submit(true)->getPublished());
  EXPECT_THAT(posts(), ElementsAre(kUpload, kUpload));
}

TEST_F(SolBoard, ResultThatIsHeldPastTheWaitIsAskedForOnceAndItsTimeGivenInUtc) {
  for (const char* time :
       {"2099-07-07T02:16:05.994904", "2099-07-07T02:16:06Z", "2099-07-07T10:16:06+08:00"}) {
    const std::size_t before = std::max<std::size_t>(site_.requests().size(), 2);
    answer({fmt::format(
        R"({{"status": "PENDING_RESULT", "is_correct": null, "result_available_at": "{}"}})",
        time)});
    const Record<Submitted> held = submit();
    EXPECT_EQ(held->getState(), Submitted::State::PENDING);
    EXPECT_EQ(str(held->getHeldUntil()), "2099-07-07T02:16:06Z") << time;
    EXPECT_EQ(site_.requests().size(), before + 1);
  }
  answer({R"({"status": "PENDING_RESULT", "result_available_at": "soon"})", kAccepted});
  EXPECT_EQ(str(submit()->getHeldUntil()), "");
}

TEST_F(SolBoard, ResultThatIsHeldBrieflyIsNotAskedForAgainBeforeItsTime) {
  const std::time_t shown_at = std::time(nullptr) + 3;
  std::atomic<int> early = 0;
  standings_ = [&](const HttpRequest&) -> HttpReply {
    if (std::time(nullptr) >= shown_at) return {200, kAccepted};
    ++early;
    return {200, fmt::format(R"({{"status": "PENDING_RESULT", "result_available_at": "{:%FT%T}"}})",
                             fmt::gmtime(shown_at))};
  };
  EXPECT_EQ(submit()->getState(), Submitted::State::ACCEPTED);
  EXPECT_LE(early, 1);
}

class GpuModeBoard : public Boards {
 protected:
  /// With a popcorn that prints these lines, after the one that it always does, and fails.
  Record<Submitted> submit(const std::string& lines) {
    write_file(folder_.path() / "bin/popcorn",
               fmt::format("#!/bin/sh\necho 'Waiting for results...\n{}' >&2\nexit 1\n", lines),
               fs::perms::owner_all);
    set_variable("PATH", folder_.path() / "bin");
    return submit_to("gpu-mode", {Seconds{600}});
  }

  static constexpr const char* kTaken = "Submission 9 accepted. Waiting for results...\n";
};

TEST_F(GpuModeBoard, RefusedUploadMayBeSentAgainAndOneThatMayHaveArrivedMayNot) {
  const auto failure = [&](const std::string& status) {
    return message_of<Unavailable>(
        [&] { return submit("Application error: Server returned status " + status); });
  };
  EXPECT_THAT(failure("429 Too Many Requests: wait"), HasSubstr("took nothing"));
  EXPECT_THAT(failure("400 Bad Request: no such GPU"), HasSubstr("no such GPU"));
  EXPECT_THAT(failure("502 Bad Gateway: "), HasSubstr("no answer came"));
  EXPECT_TRUE(submit("")->getEarlier());
}

TEST_F(GpuModeBoard, TakenSubmissionKeepsItsNumberThoughItsPollIsRefused) {
  const Record<Submitted> lost =
      submit(kTaken + std::string{"Application error: Server returned status 429"});
  EXPECT_EQ(lost->getState(), Submitted::State::UNKNOWN);
  EXPECT_THAT(str(lost->getDetail()), HasSubstr("popcorn submissions show 9"));
  const Record<Submitted> again = submit("");
  EXPECT_TRUE(again->getEarlier());
  EXPECT_EQ(str(again->getId()), "9");
}

TEST_F(GpuModeBoard, FailedJobIsARejectionOnlyWhereTheKernelIsAtFault) {
  const auto state_after = [&](const std::string& ending) {
    Ticket{"key"}.withdraw();
    const Record<Submitted> ended = submit(kTaken + ("Application error: Submission 9 " + ending));
    EXPECT_THAT(str(ended->getDetail()), HasSubstr(ending));
    return ended->getState();
  };
  EXPECT_EQ(state_after("failed: secret validation failed on B200"), Submitted::State::REJECTED);
  EXPECT_EQ(state_after("hacked: it reads the clock"), Submitted::State::REJECTED);
  EXPECT_EQ(state_after("failed: the worker died"), Submitted::State::UNKNOWN);
}

}  // namespace
}  // namespace cultivar
