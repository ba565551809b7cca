#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tests/broker/simulation.h"

namespace cultivar {
namespace {

using testing::Contains;
using testing::HasSubstr;

Record<Result> fault_for(const Simulation::Delivery& delivery, bool bad_input = false) {
  return Record<Result>::build([&](Result::Builder result) {
    result.setJob(delivery.job->getId());
    result.setSearch(1);
    result.initFault().setReason("the judge died");
    result.getFault().setBadInput(bad_input);
    result.getFault().setPermanent(bad_input);
  });
}

TEST(Leases, ExpiredLeaseMovesTheJobToAnotherWorker) {
  Simulation cluster;
  cluster.join("first");
  cluster.submit({simulated_kernel(100)});
  const Record<Job> job = cluster.jobs.at(0).job;
  cluster.join("second");
  cluster.kill("first");

  cluster.advance(Simulation::kLease - Seconds{1});
  EXPECT_TRUE(cluster.jobs.empty());
  cluster.advance(Seconds{2});
  EXPECT_EQ(cluster.jobs.at(0).worker, "second");
  EXPECT_EQ(cluster.jobs.at(0).job, job);
  EXPECT_THAT(cluster.notes, Contains(HasSubstr("first has gone silent")));
}

TEST(Leases, HeartbeatsKeepALongJobWhereItIsEvenAcrossARestart) {
  Simulation cluster;
  cluster.join("first");
  cluster.submit({simulated_kernel(100)});
  cluster.join("second");
  for (int beat = 0; beat < 20; ++beat) {
    if (beat == 10) cluster.restart_broker();
    cluster.advance(Simulation::kLease / 2);
  }
  EXPECT_EQ(cluster.jobs.size(), 1);
}

TEST(Leases, JobThatNeverArrivedIsSentAgain) {
  Simulation cluster;
  cluster.join("only");
  cluster.submit({simulated_kernel(100)});
  const Record<Job> lost = cluster.take_job().job;
  cluster.advance(Simulation::kLease + Seconds{1});
  EXPECT_EQ(cluster.jobs.at(0).job, lost);
}

TEST(Leases, ResultIsRecordedOnceAndAcknowledgedEachTime) {
  Simulation cluster;
  cluster.model = [](ProposeJob::Reader) { return reply_with(simulated_kernel(50)); };
  cluster.join("only");
  cluster.submit({}, {"search.islands=1"});
  for (int job = 0; job < 3; ++job) {
    const Record<Result> result = cluster.perform(cluster.take_job());
    cluster.deliver("only", result);
    const std::string log = cluster.log_bytes();
    cluster.deliver("only", result);
    EXPECT_EQ(cluster.log_bytes(), log);
    EXPECT_EQ(std::ranges::count(cluster.acknowledged, str(result->getJob())), 2);
  }
  EXPECT_EQ(cluster.search().totals.evaluated, 1);
}

TEST(Leases, ResultFromAnotherStoreIsDropped) {
  Simulation cluster;
  cluster.join("only");
  cluster.submit({simulated_kernel(100)});
  cluster.deliver("only", cluster.perform(cluster.jobs.at(0)).with([](Result::Builder result) {
    result.setJob("scale-00000000-opening");
  }));
  EXPECT_FALSE(cluster.search().reference.passed());
  EXPECT_THAT(cluster.acknowledged, Contains("scale-00000000-opening"));
}

TEST(Leases, SearchKeepsToTheDeviceClassThatMeasuredFirst) {
  Simulation cluster;
  cluster.join("hopper", 1, "h100-pcie");
  cluster.submit({simulated_kernel(100, "9 8 7 6")}, {},
                 [](Submission::Builder job) { job.setDeviceClass("h100"); });
  cluster.join("blackwell", 4, "b200");
  cluster.join("other hopper", 4, "h100-sxm");
  cluster.run_until();

  EXPECT_EQ(cluster.search().device_class, "h100-pcie");
  for (const auto& [id, member] : cluster.search().members)
    EXPECT_EQ(member.evaluation->getWorker(), "hopper");
}

TEST(Faults, CountAgainstNoKernelAndEndTheSearchOnlyIfTheyPersist) {
  Simulation cluster;
  cluster.join("only");
  cluster.submit({simulated_kernel(100)});
  cluster.run_until([&] { return cluster.search().reference.passed(); });
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_EQ(cluster.state(), State::RUNNING);
    cluster.deliver("only", fault_for(cluster.take_job()));
    EXPECT_TRUE(cluster.jobs.empty());
    cluster.advance(Seconds{10});
  }
  EXPECT_EQ(cluster.state(), State::FAILED);
  EXPECT_EQ(cluster.search().members.at(1).verdict(), Verdict::PENDING);

  cluster.submit({});
  cluster.run_until();
  EXPECT_EQ(cluster.search().champion()->id(), 1);
}

TEST(Faults, TaskAtFaultFailsAtOnceAndCanBeMended) {
  Simulation cluster;
  cluster.join("only");
  cluster.submit({simulated_kernel(100)});
  cluster.deliver("only", fault_for(cluster.take_job(), true));
  EXPECT_EQ(cluster.state(), State::FAILED);
  EXPECT_TRUE(cluster.search().standing->getBadInput());

  cluster.submit({}, {}, [](Submission::Builder mended) { mended.getTask().setNotes("mended"); });
  cluster.run_until();
  EXPECT_EQ(cluster.state(), State::FINISHED);
  EXPECT_EQ(cluster.search().task->getNotes(), "mended");
  EXPECT_THROW(cluster.submit({}), InputError);
}

TEST(Faults, ModelThatHasAnsweredIsWaitedFor) {
  Simulation cluster;
  cluster.model = [](ProposeJob::Reader) { return "I cannot."; };
  cluster.join("only");
  cluster.submit({}, {"search.islands=1"});
  cluster.run_until([&] { return cluster.search().answers.size() == 1; });
  for (int attempt = 0; attempt < 20; ++attempt) {
    cluster.deliver("only", fault_for(cluster.take_job()));
    cluster.advance(Seconds{301});
  }
  EXPECT_EQ(cluster.state(), State::RUNNING);
  EXPECT_EQ(cluster.search().totals.questions, 2);
  EXPECT_EQ(cluster.search().conclusions.size(), 1);
}

TEST(Faults, WorkerThatLacksSomethingIsPassedOverUntilNoneIsLeft) {
  const auto lack = [](const Simulation::Delivery& delivery) {
    return fault_for(delivery).with(
        [](Result::Builder result) { result.getFault().setPermanent(true); });
  };
  Simulation cluster;
  cluster.join("bare");
  cluster.join("equipped");
  cluster.submit({simulated_kernel(100, "3 2 1")});
  cluster.deliver("bare", lack(cluster.take_job()));
  cluster.run_until([&] { return cluster.search().totals.evaluated == 2; });
  EXPECT_EQ(cluster.search().members.at(2).evaluation->getWorker(), "equipped");

  cluster.deliver("equipped", lack(cluster.take_job()));
  EXPECT_EQ(cluster.state(), State::FAILED);
}

TEST(Faults, WorkerThatBlamesAWorkingTaskIsPassedOverUntilTheOthersHaveGone) {
  Simulation cluster;
  cluster.join("a", 1);
  cluster.submit({simulated_kernel(100, "3 2 1")});
  cluster.run_until([&] { return cluster.search().totals.evaluated == 1; });
  cluster.join("b", 1);
  cluster.deliver("a", fault_for(cluster.take_job(), true));
  EXPECT_EQ(cluster.state(), State::RUNNING);
  EXPECT_EQ(cluster.jobs.back().worker, "b");

  cluster.kill("b");
  cluster.advance(Simulation::kLease + Seconds{1});
  EXPECT_EQ(cluster.jobs.at(0).worker, "a");
}

TEST(Faults, ChampionThatStopsCompilingOnOneWorkerStaysTheChampion) {
  Simulation cluster;
  cluster.meddle = [](Evaluation::Builder evaluation) {
    if (evaluation.asReader().getWorker() == "a" && evaluation.getMeasurements().size() > 1)
      evaluation.getMeasurements()[0].setVerdict(Verdict::COMPILE_ERROR);
  };
  cluster.join("a");
  cluster.join("b");
  cluster.submit({simulated_kernel(100)});
  cluster.run_until();
  EXPECT_THAT(cluster.notes, Contains(HasSubstr("#1 compiled before")));
  EXPECT_EQ(cluster.search().champion()->evaluation->getWorker(), "b");
}

TEST(Faults, ModelWorkerWithABadKeyIsPassedOver) {
  Simulation cluster;
  cluster.model = [](ProposeJob::Reader) { return reply_with(simulated_kernel(50)); };
  cluster.join("a");
  cluster.join("b");
  cluster.submit({}, {"search.islands=1"},
                 [](Submission::Builder job) { job.getBudget().setCandidates(1); });
  cluster.run_until([&] { return !cluster.search().open_questions.empty(); });
  cluster.deliver("a", fault_for(cluster.take_job(), true));
  EXPECT_EQ(cluster.jobs.at(0).worker, "b");
  cluster.run_until();
  EXPECT_NE(cluster.search().champion(), nullptr);
}

TEST(Quarantine, CostsAKernelOnlyItsProfileIfThatIsWhatKills) {
  Simulation cluster;
  cluster.model = [](ProposeJob::Reader) { return std::nullopt; };
  cluster.join("0");
  cluster.submit({simulated_kernel(100)});
  for (int death = 0; death < 3; ++death) {
    cluster.run_until([&] {
      return !cluster.jobs.empty() && view(cluster.jobs[0].job->getId()).ends_with("profile-1");
    });
    cluster.kill(std::to_string(death));
    cluster.join(std::to_string(death + 1));
    cluster.advance(Simulation::kLease + Seconds{1});
  }
  cluster.run_until();
  EXPECT_THAT(cluster.notes, Contains(HasSubstr("#1 goes without a profile")));
  EXPECT_EQ(cluster.search().champion()->id(), 1);
  EXPECT_GT(cluster.search().totals.questions, 0);
}

TEST(Quarantine, TakesOnlyTheJobThatKillsWorkersUntilItIsSubmittedAgain) {
  Simulation cluster;
  cluster.join("0", 4);
  cluster.submit(
      {simulated_kernel(100, "3 2 1"), simulated_kernel(90, "0", "poison"), simulated_kernel(80)});
  const auto holds_poison = [&] {
    return std::ranges::any_of(cluster.jobs, [](const Simulation::Delivery& each) {
      return view(each.job->getId()).ends_with("screen-2");
    });
  };
  int deaths = 0;
  for (; cluster.run_until(holds_poison), holds_poison(); ++deaths) {
    cluster.kill(std::to_string(deaths));
    cluster.join(std::to_string(deaths + 1), 4);
    cluster.advance(Simulation::kLease + Seconds{1});
  }
  EXPECT_EQ(deaths, 3);
  EXPECT_EQ(cluster.state(), State::FINISHED);
  EXPECT_EQ(cluster.search().totals.quarantined, 1);
  EXPECT_EQ(cluster.search().champion()->id(), 3);
  EXPECT_THAT(cluster.notes, Contains(HasSubstr("#2 is quarantined, since 3 workers died")));

  cluster.submit({});
  cluster.run_until();
  EXPECT_TRUE(cluster.search().members.at(2).passed());
}

TEST(Quarantine, TakesWhicheverSideOfADuelKillsWorkers) {
  for (const VariantId poison : {1, 2}) {
    Simulation cluster;
    cluster.join("0");
    cluster.submit({simulated_kernel(100)});
    cluster.run_until();
    cluster.submit({simulated_kernel(50)});
    const auto holds_poison = [&] {
      if (cluster.jobs.empty() ||
          cluster.jobs[0].job->getEvaluate().getPurpose() == Purpose::SCREEN)
        return false;
      return std::ranges::any_of(
          to_vector(cluster.jobs[0].job->getEvaluate().getContenders()),
          [&](Contender::Reader each) { return each.getVariant() == poison; });
    };
    for (int deaths = 0; cluster.run_until(holds_poison), holds_poison() && deaths < 10; ++deaths) {
      cluster.kill(std::to_string(deaths));
      cluster.join(std::to_string(deaths + 1));
      cluster.advance(Simulation::kLease + Seconds{1});
    }
    EXPECT_EQ(cluster.state(), State::FINISHED);
    EXPECT_TRUE(cluster.search().members.at(poison).quarantined);
    EXPECT_EQ(cluster.search().champion_id, 3 - poison);
  }
}

TEST(Quarantine, SparesTheJobsOfWorkersThatSayGoodbye) {
  Simulation cluster;
  cluster.submit({simulated_kernel(100)});
  for (int round = 0; round < 5; ++round) {
    cluster.join("pre-empted");
    cluster.kill("pre-empted");
    cluster.tell("pre-empted", [](ToBroker::Builder message) { message.setGoodbye(); });
  }
  cluster.join("steady");
  cluster.run_until();
  EXPECT_EQ(cluster.state(), State::FINISHED);
}

TEST(Quarantine, TakesAJobThatKillsEveryJudgeWhileOthersGetThrough) {
  Simulation cluster;
  cluster.join("only", 2);
  cluster.submit({simulated_kernel(100), simulated_kernel(90, "5 4 3 2 1")});
  for (int step = 0; step < 100 && cluster.is_running(); ++step) {
    cluster.advance(Seconds{1});
    if (cluster.jobs.empty()) continue;
    const Simulation::Delivery next = cluster.take_job();
    const bool is_poison = view(next.job->getId()).ends_with("screen-1");
    cluster.deliver("only", is_poison ? fault_for(next) : cluster.perform(next));
  }
  EXPECT_EQ(cluster.state(), State::FINISHED);
  EXPECT_TRUE(cluster.search().members.at(1).quarantined);
}

}  // namespace
}  // namespace cultivar
