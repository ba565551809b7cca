#include "mutators/prompt/prompt.h"
#include "search/warm_start.h"
#include "tasks/kernel/language.h"
#include "tests/broker/searching.h"
#include "tests/support/message_of.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Steered : public Searching {
 protected:
  void SetUp() override {
    cluster_.model = [this](ProposeJob::Reader job) -> std::optional<std::string> {
      asked_.emplace_back(job);
      return asked_.size() <= 2
                 ? reply_with(simulated_kernel(100 - (20 * static_cast<int>(asked_.size()))))
                 : "no";
    };
    cluster_.submit({simulated_kernel(100)},
                    {"search.islands=1", "search.crossover_rate=0", "search.plateau=0",
                     "search.neighbours=true"},
                    candidates(3));
    cluster_.run_until();
  }

  void steer(const std::function<void(Steer::Builder)>& how) {
    cluster_.core().steer(*Record<Steering>::build([&](Steering::Builder steering) {
      steering.setSearch(1);
      how(steering.initSteer());
    }));
    cluster_.advance(Seconds{0});
  }

  /// The jobs of so many more attempts, by a broker that knows only the log.
  std::vector<Record<ProposeJob>> resume(unsigned attempts) {
    const auto before = std::ssize(asked_);
    cluster_.restart_broker();
    cluster_.submit({}, {}, candidates(search().candidates() + attempts));
    cluster_.run_until();
    return {asked_.begin() + before, asked_.end()};
  }
};

TEST_F(Steered, NoteGoesIntoEveryPromptUntilWithdrawn) {
  steer([](Steer::Builder how) { how.setNote("Mind the tail."); });
  for (const auto& job : resume(2))
    EXPECT_THAT(str(prompt_for(*search().task, *job)->getUser()), HasSubstr("- Mind the tail."));
  steer([](Steer::Builder how) { how.setNote(""); });
  EXPECT_EQ(resume(1).at(0)->getNotes().size(), 0);
}

TEST_F(Steered, BanTakesDescendantsTheirTitlesAndTheirWins) {
  ASSERT_THAT(to_vector(search().champion()->variant->getParents()), ElementsAre(2));
  steer([](Steer::Builder how) { how.setBan(2); });

  EXPECT_EQ(search().champion()->id(), 1);
  for (const auto& job : resume(3)) {
    EXPECT_EQ(job->getParents()[0].getId(), 1);
    EXPECT_THAT(to_strings(job->getWins()), IsEmpty());
  }
}

TEST_F(Steered, UnbanBringsBackDescendantsAndTheirTitlesButNoOtherBan) {
  const VariantId champion = search().champion()->id();
  steer([](Steer::Builder how) { how.setBan(2); });
  EXPECT_THROW(steer([&](Steer::Builder how) { how.setUnban(champion); }), InputError);
  steer([&](Steer::Builder how) { how.setBan(champion); });
  steer([](Steer::Builder how) { how.setUnban(2); });
  EXPECT_EQ(search().champion()->id(), 2);
  steer([&](Steer::Builder how) { how.setUnban(champion); });
  cluster_.restart_broker();
  EXPECT_EQ(search().champion()->id(), champion);
}

TEST_F(Steered, BanningEverythingLeavesOnlyDrafts) {
  steer([](Steer::Builder how) { how.setBan(1); });
  EXPECT_EQ(search().champion(), nullptr);
  EXPECT_EQ(resume(1).at(0)->getOperator(), Operator::DRAFT);
}

TEST_F(Steered, FocusMakesOneFamilyEveryParent) {
  steer([](Steer::Builder how) { how.setFocus(1); });
  for (const auto& job : resume(6)) EXPECT_EQ(job->getParents()[0].getId(), 1);
}

TEST_F(Steered, OpenedIslandPursuesTheUsersStrategyAndSeesTheOthersBest) {
  steer([](Steer::Builder how) { how.setOpen("Use a lookup table."); });
  steer([](Steer::Builder how) { how.setClose(1); });
  for (const auto& job : resume(3)) {
    EXPECT_EQ(str(job->getStrategy()), "Use a lookup table.");
    EXPECT_THAT(to_strings(job->getNeighbours()),
                ElementsAre(HasSubstr("Vectorisation: 60.00 us")));
  }
}

TEST_F(Steered, RetractedConclusionIsShownNoMore) {
  steer([](Steer::Builder how) { how.setRetract(1); });
  EXPECT_THAT(to_strings(resume(1).at(0)->getWins()), ElementsAre(HasSubstr("60.00 us")));
}

TEST_F(Steered, WhatCannotBeDoneIsRefusedAndLeavesNoTrace) {
  const std::string before = cluster_.log_bytes();
  const auto refusal = [&](const std::function<void(Steer::Builder)>& how) {
    return message_of<InputError>([&] { steer(how); });
  };
  EXPECT_THAT(refusal([](Steer::Builder how) { how.setBan(99); }), HasSubstr("no variant 99"));
  EXPECT_THAT(refusal([](Steer::Builder how) { how.setClose(1); }),
              HasSubstr("the last that is open"));
  EXPECT_THAT(refusal([](Steer::Builder how) { how.setReopen(7); }), HasSubstr("no island 7"));
  EXPECT_THAT(refusal([](Steer::Builder how) { how.setRetract(9); }), HasSubstr("no conclusion 9"));
  cluster_.advance(Seconds{0});
  EXPECT_EQ(cluster_.log_bytes(), before);
}

TEST_F(Steered, HeirStartsFromTheEliteAndTheConclusions) {
  const auto heritage = with_warm_start(Record<Submission>::build([](Submission::Builder heir) {
                                          heir.setTask(*sample_task({7, 9}));
                                        }),
                                        search());
  Simulation next;
  std::vector<std::string> wins;
  next.model = [&](ProposeJob::Reader job) {
    wins = to_strings(job.getWins());
    return std::nullopt;
  };
  next.join("other", 1, "newer");
  for (int time = 0; time < 2; ++time) {
    next.core().submit(*heritage.with([](Submission::Builder heir) { heir.setModels({"sim"}); }));
    next.run_until();
  }
  EXPECT_EQ(next.search().champion()->latency_us(), 60);
  EXPECT_THAT(wins, AllOf(testing::SizeIs(2), Each(HasSubstr("in an earlier search, on sim"))));
}

TEST_F(Steered, AdhocCheckIsJudgedAndNeverStored) {
  const std::string before = cluster_.log_bytes();
  cluster_.tell("agent", [](ToBroker::Builder message) {
    AdhocCheck::Builder check = message.initAdhocCheck();
    check.setSearch(1);
    check.setKernel(*make_kernel(Language::CPP, simulated_kernel(7)));
  });
  cluster_.advance(Seconds{0});
  cluster_.run_until();

  EXPECT_EQ(cluster_.adhoc_checks.at(0)->getEvaluation().getMeasurements()[0].getLatencyUs(), 7);
  EXPECT_EQ(cluster_.log_bytes(), before);
}

}  // namespace
}  // namespace cultivar
