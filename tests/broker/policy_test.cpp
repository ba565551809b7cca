#include "bench/search/simulation/scripted_search.h"
#include "mutators/skills/file.h"
#include "population/selection.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum Operator;

class SearchPolicy : public Searching {
 protected:
  SearchPolicy() {
    cluster_.change("only", [](auto offer) { offer.setProposeSlots(16); });
  }

  /// The model's kernels take these times, in turn.
  void reply_in(const std::vector<int>& latencies) {
    std::vector<std::string> replies;
    replies.reserve(latencies.size());
    for (const int latency : latencies)
      replies.push_back(reply_with(simulated_kernel(latency, "0", std::to_string(replies.size()))));
    script(replies);
  }

  /// The replies of each round, as through `exchange`.
  std::vector<std::size_t> play(std::size_t replies) {
    std::vector<std::size_t> rounds;
    while (asked_.size() < replies) {
      rounds.push_back(cluster_.play_round(replies - asked_.size()));
      if (rounds.back() == 0) break;
    }
    return rounds;
  }

  /// The time of each request's parent at that position, or 0 if it has none.
  [[nodiscard]] std::vector<double> parent_times(unsigned position = 0) const {
    std::vector<double> times;
    for (const Record<ProposeJob>& job : asked_) {
      const auto parents = job->getParents();
      times.push_back(position < parents.size() ? parents[position].getLatencyUs() : 0);
    }
    return times;
  }
};

TEST_F(SearchPolicy, IslandsTakeTurnsAtTheLatestGain) {
  reply_in({90, 95, 80, 70, 60});
  cluster_.submit({simulated_kernel(100)});

  EXPECT_THAT(play(5), testing::Each(1));
  EXPECT_THAT(parent_times(), ElementsAre(100, 90, 90, 80, 70));
  for (unsigned i = 0; i < 5; ++i) EXPECT_EQ(asked_[i]->getIsland(), 1 + (i % 4));
}

TEST_F(SearchPolicy, DraftsGoOutTogetherAndOnlyTheBestIsProfiledAndBuiltOn) {
  reply_in({90, 80, 70, 60, 50});
  cluster_.submit({}, {"search.crossover_rate=0"});

  EXPECT_THAT(play(5), ElementsAre(4, 1));
  EXPECT_THAT(parent_times(), ElementsAre(0, 0, 0, 0, 60));
  EXPECT_FALSE(search().members.at(1).profile);
  EXPECT_FALSE(search().members.at(3).profile);
  EXPECT_TRUE(search().members.at(4).profile);
}

TEST_F(SearchPolicy, RepairOfADraftSharesARoundWithTheFirstMutation) {
  script({reply_with(simulated_kernel(90)), reply_with(simulated_kernel(80, "0", "wrong")), "no",
          "no"});
  cluster_.submit({}, {"search.islands=2"});

  EXPECT_THAT(play(4), ElementsAre(2, 2));
}

TEST_F(SearchPolicy, MoreCallsGoOutAtOnceAsTheSearchGrows) {
  reply_in(std::vector(60, 200));
  cluster_.submit({simulated_kernel(100)});
  const std::vector<std::size_t> rounds = play(60);

  EXPECT_EQ(rounds.at(48), 1);
  EXPECT_EQ(rounds.at(49), 2);
}

TEST_F(SearchPolicy, ReferenceAsAStartIsAParentOnlyUnderAFocus) {
  reply_in({90, 80, 70, 60, 50, 40});
  cluster_.submit({simulated_kernel(100)}, {},
                  [](Submission::Builder job) { job.getStarts()[0].setName("the reference"); });
  EXPECT_THAT(play(4), ElementsAre(4));
  EXPECT_THAT(parent_times(), testing::Each(0));

  cluster_.core().steer(*Record<Steering>::build([](Steering::Builder steering) {
    steering.setSearch(1);
    steering.initSteer().setFocus(1);
  }));
  play(6);
  EXPECT_EQ(parent_times().back(), 100);
}

TEST_F(SearchPolicy, EveryIslandAsksAtOnceWhereTimeIsTheOnlyBudget) {
  script({});
  cluster_.join("mail", 16, "sim", {"exchange"});
  const auto calls_with = [&](const char* model, std::uint64_t most_candidates) {
    const auto id = static_cast<SearchId>(cluster_.core().population().all_searches().size() + 1);
    cluster_.submit({simulated_kernel(100)}, {}, [&](Submission::Builder job) {
      job.getTask().setName(fmt::format("task{}", id));
      job.setModels({model});
      job.getBudget().setSeconds(600);
      job.getBudget().setCandidates(most_candidates);
    });
    cluster_.run_until();
    return cluster_.search(id).open_questions.size();
  };
  EXPECT_EQ(calls_with("sim", 0), 4);
  EXPECT_EQ(calls_with("sim", 100), 1);
  EXPECT_EQ(calls_with("exchange", 0), 1);
}

TEST_F(SearchPolicy, GainThatAnotherOvertookIsToldOfAndMergedOnce) {
  reply_in({90, 80, 85, 85});
  cluster_.submit({simulated_kernel(100)},
                  {"search.attempts_per_island=2", "search.crossover_rate=1"});

  EXPECT_THAT(play(4), ElementsAre(2, 2));
  EXPECT_THAT(parent_times(), ElementsAre(100, 100, 80, 80));
  EXPECT_THAT(parent_times(1), ElementsAre(0, 0, 90, 0));
  EXPECT_THAT(to_strings(asked_[3]->getWins()), testing::Contains(HasSubstr("90.00 us")));
}

TEST_F(SearchPolicy, FarSlowerDraftIsNoPartner) {
  reply_in({50, 150, 60});
  cluster_.submit({}, {"search.islands=2", "search.crossover_rate=1"});
  play(3);

  EXPECT_EQ(asked_.at(2)->getOperator(), MUTATE);
}

TEST_F(SearchPolicy, DraftAfterAPlateauIsFollowedForAsLongAsItGains) {
  reply_in({110, 110, 400, 410, 300, 200, 210, 210, 110});
  cluster_.submit({simulated_kernel(100)}, {"search.plateau=2", "search.shelter=2"});
  play(9);

  EXPECT_THAT(parent_times(), ElementsAre(100, 100, 0, 400, 400, 300, 200, 200, 100));
}

TEST_F(SearchPolicy, OnlyTheGreatestGainOnADraftKeepsItsShelter) {
  reply_in({110, 110, 110, 400, 300, 200});
  cluster_.submit({simulated_kernel(100)}, {"search.plateau=3"});
  play(4);
  cluster_.submit({}, {"search.attempts_per_island=2"});
  play(6);

  ASSERT_THAT(parent_times(), ElementsAre(100, 100, 100, 0, 400, 400));
  EXPECT_FALSE(is_sheltered(search(), search().family_of(6)));
  EXPECT_TRUE(is_sheltered(search(), search().family_of(7)));
}

TEST_F(SearchPolicy, DraftIsToldOfEveryEarlierDraft) {
  reply_in({100, 300, 101, 101, 50});
  cluster_.submit({}, {"search.islands=2", "search.plateau=1"});
  play(5);

  ASSERT_EQ(asked_.at(4)->getOperator(), DRAFT);
  EXPECT_THAT(to_strings(asked_[4]->getTried()),
              testing::UnorderedElementsAre(HasSubstr("100.0 us"), HasSubstr("300.0 us")));
}

TEST_F(SearchPolicy, RunnerUpHasATurnOnceTheChampionHasHadMany) {
  reply_in({100, 115, 200, 200, 200, 200, 200, 200});
  cluster_.submit({}, {"search.islands=2", "search.crossover_rate=0", "search.plateau=0"});
  play(8);

  EXPECT_THAT(parent_times(), ElementsAre(0, 0, 100, 100, 100, 100, 100, 115));
}

TEST_F(SearchPolicy, ChampionThatIsStuckSendsAttemptsToItsParentAndItsSlowerChildren) {
  std::vector<int> latencies(30, 95);
  latencies[0] = 90;
  reply_in(latencies);
  cluster_.submit({simulated_kernel(100)},
                  {"search.plateau=0", "search.crossover_rate=0", "search.seed=1"});
  play(30);
  const std::vector<double> times = parent_times();

  EXPECT_THAT(std::vector(times.begin() + 1, times.begin() + 9), testing::Each(90));
  EXPECT_THAT(std::vector(times.begin() + 9, times.end()), testing::IsSupersetOf({90, 95, 100}));
}

TEST_F(SearchPolicy, EverySkillThatFitsHasItsTurnWhileEachParentIsNew) {
  reply_in({90, 80, 70, 60, 50, 40, 30, 20});
  const std::vector skills{
      parse_skill("---\nintent: A.\nstrategy: vectorisation\n---\n", "favoured", ""),
      parse_skill("---\nintent: B.\n---\n", "plain", "")};
  cluster_.submit({simulated_kernel(100)},
                  {"search.islands=1", "skills.offered=1", "skills.harvest=false"},
                  [&](Submission::Builder job) { fill(job.getLibrary().initSkills(2), skills); });
  play(8);

  std::vector<std::string> offered;
  offered.reserve(asked_.size());
  for (const auto& job : asked_) offered.push_back(str(job->getAdvice()[0].getSkill().getName()));
  EXPECT_EQ(offered.at(0), "favoured");
  EXPECT_THAT(offered, testing::Contains("plain"));
}

/// The geometric mean over a few seeds, after 50 replies.
double speedup_on(const char* landscape, const std::vector<std::string>& settings = {}) {
  constexpr unsigned kSeeds = 8;
  double logarithms = 0;
  for (unsigned seed = 1; seed <= kSeeds; ++seed) {
    const auto progress = run_search(make_landscape(landscape, seed), {{50}, seed, settings});
    logarithms += std::log(progress[0].speedup);
  }
  return std::exp(logarithms / kSeeds);
}

TEST(Landscapes, DefaultClimbsAChain) { EXPECT_GT(speedup_on("chain"), 1.6); }

TEST(Landscapes, DefaultMergesHalvesThatOneIslandDoesNot) {
  EXPECT_GT(speedup_on("halves"), 1.1 * speedup_on("halves", {"search.islands=1"}));
}

}  // namespace
}  // namespace cultivar
