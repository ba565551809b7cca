#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// It has more settings than any test here tries.
std::string endless_kernel() {
  std::string source = simulated_kernel(100);
  for (int knob = 0; knob < 4; ++knob)
    source += fmt::format("constexpr int k{} = 1;  // knob: 1 2 3 4 5 6 7 8\n", knob);
  return source;
}

auto named(const char* name) {
  return [name](Submission::Builder job) { job.getTask().setName(name); };
}

auto on(const char* device_class) {
  return [device_class](Submission::Builder job) { job.setDeviceClass(device_class); };
}

class MixedFleet : public testing::Test {
 protected:
  void control(Control::Action action, const std::function<void(Control::Builder)>& more = {}) {
    cluster_.tell("user", [&](ToBroker::Builder message) {
      message.initControl().setSearch(1);
      message.getControl().setAction(action);
      if (more) more(message.getControl());
    });
    cluster_.advance(Seconds{0});
  }

  /// The search of each job that is done, where one of search N takes `seconds[N - 1]`.
  std::vector<SearchId> work(int jobs, const std::vector<float>& seconds) {
    std::vector<SearchId> served;
    cluster_.meddle = [&](Evaluation::Builder evaluation) {
      evaluation.setJudgeSeconds(seconds[served.back() - 1]);
    };
    for (; jobs > 0; --jobs) {
      cluster_.advance(Seconds{seconds[cluster_.jobs.at(0).job->getSearch() - 1]});
      const Simulation::Delivery next = cluster_.take_job();
      served.push_back(next.job->getSearch());
      cluster_.deliver(next.worker, cluster_.perform(next));
    }
    cluster_.meddle = {};
    return served;
  }

  [[nodiscard]] std::string reason(SearchId id = 1) {
    return str(cluster_.core().summary(id)->getReason());
  }

  Simulation cluster_;
};

TEST_F(MixedFleet, SearchesShareDeviceTimeByPriorityHoweverLongTheirJobs) {
  cluster_.join("only");
  cluster_.submit({endless_kernel()}, {}, named("light"));
  cluster_.submit({endless_kernel()}, {}, named("heavy"));
  cluster_.submit({endless_kernel()}, {"search.priority=3"}, named("urgent"));
  const std::vector<SearchId> served = work(250, {4, 20, 4});

  const double light = 4.0 * static_cast<double>(std::ranges::count(served, 1));
  EXPECT_NEAR(20.0 * static_cast<double>(std::ranges::count(served, 2)) / light, 1, 0.2);
  EXPECT_NEAR(4.0 * static_cast<double>(std::ranges::count(served, 3)) / light, 3, 0.5);
  std::vector<SearchId> stints = served;
  stints.erase(std::unique(stints.begin(), stints.end()), stints.end());
  EXPECT_LT(stints.size(), served.size() / 3);
}

TEST_F(MixedFleet, JobGoesToTheIdlestWorkerAndNeverToOneThatIsDraining) {
  cluster_.join("a", 4);
  cluster_.join("b", 4);
  cluster_.join("c", 4);
  cluster_.change("b", [](Offer::Builder offer) { offer.setDraining(true); });
  cluster_.submit({simulated_kernel(100)}, {}, named("first"));
  cluster_.submit({simulated_kernel(100)}, {}, named("second"));
  EXPECT_EQ(cluster_.jobs.at(0).worker + cluster_.jobs.at(1).worker, "ac");
}

TEST_F(MixedFleet, StatusSaysWhatASearchIsWaitingFor) {
  cluster_.join("hopper", 1, "h100");
  cluster_.submit({simulated_kernel(100)}, {}, on("b200"));
  cluster_.submit({simulated_kernel(100)}, {}, named("second"));
  cluster_.submit({simulated_kernel(100)}, {}, named("third"));
  cluster_.advance(Seconds{5});
  EXPECT_THAT(reason(1), HasSubstr("no worker offers b200 to suit it (the fleet has h100)"));
  EXPECT_EQ(cluster_.core().summary(1)->getSeconds(), 0);
  EXPECT_EQ(reason(2), "");
  EXPECT_THAT(reason(3), HasSubstr("busy with other searches"));

  cluster_.read_canary("hopper", NAN);
  cluster_.advance(Seconds{5});
  EXPECT_THAT(reason(3), HasSubstr("failing its canary"));
}

TEST_F(MixedFleet, PausedSearchKeepsWhatWasOutAndSpendsNothingMore) {
  cluster_.join("only");
  cluster_.submit({endless_kernel()}, {}, candidates(6));
  cluster_.run_until([&] { return cluster_.search().totals.evaluated == 3; });
  control(Control::Action::PAUSE);
  const double seconds = cluster_.core().summary(1)->getSeconds();
  cluster_.run_until();
  cluster_.restart_broker();
  cluster_.advance(Seconds{20});
  EXPECT_EQ(cluster_.state(), State::PAUSED);
  EXPECT_TRUE(cluster_.jobs.empty());
  EXPECT_EQ(cluster_.search().totals.evaluated, 4);
  EXPECT_EQ(cluster_.core().summary(1)->getSeconds(), seconds);

  control(Control::Action::RESUME);
  cluster_.run_until();
  EXPECT_EQ(cluster_.search().candidates(), 6);
  control(Control::Action::RESUME, [](Control::Builder more) {
    more.setAdds(true);
    more.getBudget().setCandidates(3);
  });
  cluster_.run_until();
  EXPECT_EQ(cluster_.search().candidates(), 9);
}

TEST_F(MixedFleet, ClassesTryEachOthersWinnersAndShareConclusionsOnce) {
  cluster_.model = [](ProposeJob::Reader job) -> std::optional<std::string> {
    if (job.getDevice().getDeviceClass() != "h100" || job.getWins().size() > 0) return std::nullopt;
    return reply_with(simulated_kernel(50));
  };
  cluster_.join("hopper", 1, "h100");
  cluster_.join("blackwell", 1, "b200");
  for (const char* device_class : {"h100", "b200"})
    cluster_.submit({simulated_kernel(100)}, {"search.islands=1"}, on(device_class));
  for (int restart = 0; restart < 3; ++restart) {
    cluster_.run_until();
    cluster_.restart_broker();
    cluster_.advance(Seconds{1});
  }

  const Search& blackwell = cluster_.search(2);
  EXPECT_EQ(blackwell.champion()->variant->getOperator(), Operator::MIGRATE);
  EXPECT_EQ(blackwell.champion()->evaluation->getWorker(), "blackwell");
  EXPECT_EQ(blackwell.baseline().latency_us(), 100);
  ASSERT_EQ(blackwell.conclusions.size(), 1);
  EXPECT_THAT(str(blackwell.conclusions[0]->getSentence()), testing::EndsWith("(on h100)"));
  EXPECT_EQ(cluster_.search(1).members.size(), 2);
  EXPECT_EQ(blackwell.members.size(), 2);
}

TEST_F(MixedFleet, SearchWithoutMigrationGivesNothingAway) {
  cluster_.model = [](ProposeJob::Reader job) -> std::optional<std::string> {
    if (job.getDevice().getDeviceClass() != "h100" || job.getWins().size() > 0) return std::nullopt;
    return reply_with(simulated_kernel(50));
  };
  cluster_.join("hopper", 1, "h100");
  cluster_.join("blackwell", 1, "b200");
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1", "search.migration=false"},
                  on("h100"));
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"}, on("b200"));
  cluster_.run_until();
  cluster_.advance(Seconds{1});

  EXPECT_EQ(cluster_.search(1).members.size(), 2);
  EXPECT_EQ(cluster_.search(2).members.size(), 1);
  EXPECT_TRUE(cluster_.search(2).conclusions.empty());
}

TEST_F(MixedFleet, SearchesKeepOneCopyOfTheSameSkills) {
  for (const std::string device_class : {"h100", "b200", "a100"}) {
    cluster_.submit({simulated_kernel(100)}, {}, [&](Submission::Builder job) {
      job.setDeviceClass(device_class);
      job.getLibrary().initSkills(1)[0].setName(device_class == "b200" ? "other" : "same");
    });
  }
  const auto name_in = [&](SearchId id) {
    return view(cluster_.search(id).library->getSkills()[0].getName());
  };
  for (const bool restarts : {false, true}) {
    cluster_.advance(Seconds{1});
    if (restarts) cluster_.restart_broker();
    EXPECT_EQ(std::to_address(name_in(1).begin()), std::to_address(name_in(3).begin()));
    EXPECT_EQ(name_in(2), "other");
  }
}

TEST_F(MixedFleet, WinningSettingJoinsTheFamilyThatHasItsSource) {
  cluster_.join("hopper", 1, "h100");
  for (const char* device_class : {"h100", "b200"})
    cluster_.submit({simulated_kernel(100, "9 5 1")}, {}, on(device_class));
  cluster_.run_until([&] { return cluster_.state(1) == State::FINISHED; });
  cluster_.advance(Seconds{1});

  const Search& blackwell = cluster_.search(2);
  EXPECT_EQ(blackwell.families.size(), 1);
  EXPECT_EQ(blackwell.members.back().second.variant->getOperator(), Operator::MIGRATE);
}

TEST_F(MixedFleet, WrongCanaryWithdrawsWhatFollowedTheLastGoodOneEvenAfterTheEnd) {
  cluster_.join("sick");
  cluster_.submit({simulated_kernel(100, "9 5 1")});
  cluster_.run_until([&] { return cluster_.search().totals.evaluated == 1; });
  cluster_.read_canary("sick", 10);
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder found = evaluation.getMeasurements()[0];
    if (found.getLatencyUs() == 101) found.setVerdict(Verdict::WRONG);
  };
  cluster_.run_until();
  ASSERT_EQ(cluster_.search().champion()->latency_us(), 105);

  cluster_.meddle = {};
  cluster_.restart_broker();
  cluster_.read_canary("sick", NAN);
  EXPECT_EQ(cluster_.search().champion(), nullptr);
  EXPECT_TRUE(cluster_.jobs.empty());
  cluster_.join("sound");
  cluster_.run_until();
  EXPECT_EQ(cluster_.search().champion()->latency_us(), 101);
  EXPECT_EQ(cluster_.search().totals.verdicts,
            (std::map<Verdict, std::uint64_t>{{Verdict::PASS, 3}}));
  EXPECT_THAT(cluster_.notes, Contains(HasSubstr("sick is benched, since its canary failed")));
}

TEST_F(MixedFleet, WorkerThatIsSlowBesideItsPeerIsDoubtedThenBenchedThenBack) {
  using Health = WorkerReport::Health;
  cluster_.join("peer");
  cluster_.join("slow");
  cluster_.read_canary("peer", 10);
  std::vector<Health> states;
  for (const double latency_us : {50, 10, 50, 50, 50, 10, 10, 10}) {
    cluster_.read_canary("slow", latency_us);
    states.push_back(cluster_.core().overview()->getFleet().getMembers()[1].getState());
  }
  EXPECT_THAT(states, testing::ElementsAre(Health::DOUBTED, Health::SERVING, Health::DOUBTED,
                                           Health::DOUBTED, Health::BENCHED, Health::BENCHED,
                                           Health::BENCHED, Health::SERVING));
}

TEST_F(MixedFleet, LoneWorkerIsHeldToTheCanaryOfItsSearchAfterARestart) {
  cluster_.join("lone");
  cluster_.read_canary("lone", 10);
  cluster_.submit({simulated_kernel(100, "9 5 1")});
  cluster_.run_until([&] { return cluster_.search().champion() != nullptr; });
  cluster_.kill("lone");
  cluster_.restart_broker();
  cluster_.join("slowed");
  for (int i = 0; i < 3; ++i) cluster_.read_canary("slowed", 50);
  EXPECT_THAT(cluster_.notes, Contains(HasSubstr("took 50.00 us, where 10.00 us is usual")));
}

TEST_F(MixedFleet, NewDriverJudgesTheEliteAgainAndNoOldTimeCounts) {
  cluster_.join("old");
  cluster_.submit({simulated_kernel(100, "9 5 1")});
  cluster_.run_until();
  cluster_.join("new", 0);
  cluster_.change("new", [](Offer::Builder offer) {
    offer.setEvaluateSlots(1);
    offer.getDevice().setFingerprint("driver 2");
  });
  cluster_.submit({simulated_kernel(200)});
  cluster_.advance(Seconds{10});
  EXPECT_EQ(cluster_.jobs.at(0).worker, "old");

  cluster_.kill("old");
  cluster_.run_until();
  const Search& search = cluster_.search();
  EXPECT_EQ(search.champion()->latency_us(), 101);
  EXPECT_EQ(search.reference.evaluation->getWorker(), "new");
  std::multiset<std::string> counted;
  for (const auto& [id, member] : search.members)
    counted.insert(member.passed() ? str(member.evaluation->getWorker()) : "stale");
  EXPECT_THAT(counted, testing::ElementsAre("new", "new", "new", "stale"));
}

TEST_F(MixedFleet, BrokerThatWasDeafBlamesNoWorkerAndSpendsNoTime) {
  cluster_.join("only");
  cluster_.submit({simulated_kernel(100)});
  const Instant later = Instant{} + Seconds{600};
  cluster_.core().excuse(later);
  EXPECT_TRUE(cluster_.core().settle(later).notes.empty());
  EXPECT_EQ(cluster_.core().overview()->getFleet().getEvaluateJobs(), 1);
  EXPECT_EQ(cluster_.core().summary(1)->getSeconds(), 0);
}

TEST_F(MixedFleet, NewIdeaGetsItsVerdictAndItsTitleAheadOfAnotherSearchsTrials) {
  cluster_.join("only");
  cluster_.submit({endless_kernel()}, {"search.priority=1000"}, named("tuning"));
  work(100, {1, 1});
  cluster_.model = [](ProposeJob::Reader) { return std::nullopt; };
  cluster_.submit({}, {"search.islands=1"}, named("drafting"));
  cluster_.run_until([&] { return cluster_.search(2).reference.passed(); });

  cluster_.model = [](ProposeJob::Reader) { return reply_with(endless_kernel()); };
  cluster_.advance(Seconds{60});
  cluster_.run_until([&] { return cluster_.search(2).members.size() > 0; });
  const std::size_t before = cluster_.search(1).evaluations;
  cluster_.run_until([&] { return cluster_.search(2).champion() != nullptr; });
  // One was out already.
  EXPECT_LE(cluster_.search(1).evaluations, before + 1);
}

TEST_F(MixedFleet, FamilyHasMoreTrialsOutAsMoreOfThemAreKnown) {
  cluster_.join("only", 45);
  cluster_.submit({endless_kernel()});
  cluster_.run_until([&] { return cluster_.search().family_of(1).judged == 20; });
  EXPECT_EQ(cluster_.jobs.size(), 18);
  cluster_.run_until([&] { return cluster_.search().family_of(1).judged == 100; });
  EXPECT_EQ(cluster_.jobs.size(), 45);
}

TEST_F(MixedFleet, IslandsDifferByTheLibrariesAndLanguagesThatTheWorkerHas) {
  cluster_.join("gpu", 8);
  cluster_.change("gpu", [](Offer::Builder offer) {
    offer.getDevice().setTarget(Target::CUDA);
    auto software = offer.getDevice().initSoftware(2);
    software[0].setName("cuBLASLt");
    software[1].setName("triton");
    for (auto each : software) each.setVersion("1.0");
  });
  cluster_.advance(Seconds{0});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    evaluation.getSurvey().setFlopsPerSecond(1e12);
  };
  std::map<unsigned, std::string> asked;
  cluster_.model = [&](ProposeJob::Reader job) {
    const bool has_libraries = view(job.getStrategy()).starts_with("Libraries");
    asked[job.getIsland()] = job.getInPython() ? "Triton" : has_libraries ? "libraries" : "CUDA";
    return std::nullopt;
  };
  const auto choices = [&](const char* name, const std::function<void(Task::Builder)>& change) {
    cluster_.submit({}, {}, [&](Submission::Builder job) {
      job.setTarget(Target::CUDA);
      job.getTask().setName(name);
      job.getTask().getReference().setLanguage(Language::PYTHON);
      change(job.getTask());
    });
    cluster_.run_until();
    std::string all;
    for (const auto& [island, choice] : std::exchange(asked, {})) all += choice + " ";
    cluster_.core().stop(cluster_.core().population().all_searches().size(), "done");
    return all;
  };
  EXPECT_EQ(choices("free", [](Task::Builder) {}), "CUDA CUDA libraries Triton ");
  EXPECT_EQ(choices("bare",
                    [](Task::Builder task) {
                      task.getPolicy().setLibraryCalls(false);
                      task.setLanguages({Language::CUDA});
                    }),
            "CUDA CUDA CUDA CUDA ");
}

}  // namespace
}  // namespace cultivar
