#include <gmock/gmock.h>

#include <random>

#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/validation.h"
#include "tests/broker/simulation.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kCandidates = 12;

/// A whole search, through every kind of fault at random.
class Storm {
 public:
  explicit Storm(unsigned seed) : random_{seed} {
    cluster.model = [this](ProposeJob::Reader) {
      return reply_with(simulated_kernel(static_cast<int>(20 + draw(100)),
                                         draw(2) == 0 ? "0" : "2 1", draw(4) == 0 ? "wrong" : ""));
    };
    // A sick worker finds everything ten times faster than it is.
    cluster.meddle = [this](Evaluation::Builder evaluation) {
      if (view(evaluation.asReader().getWorker()) != sick_) return;
      for (Measurement::Builder each : evaluation.getMeasurements())
        each.setLatencyUs(each.getLatencyUs() / 10);
    };
    for (std::string& worker : workers_) hire(worker);
    cluster.submit({simulated_kernel(100, "9 1")},
                   {"search.plateau=2", "search.islands=2", "search.attempts_per_island=2"},
                   [](Submission::Builder job) { job.getBudget().setCandidates(kCandidates); });
  }

  void blow() {
    for (int step = 0; step < 2000 && (cluster.state() != State::FINISHED || !sick_.empty());
         ++step) {
      if (cluster.state() == State::FAILED) control(Control::Action::RESUME);
      if (!sick_.empty() && draw(6) == 0) {
        cluster.read_canary(sick_, NAN);
        replace(workers_[0]);
      }
      if (step < 60 && draw(8) == 0) strike();
      cluster.jobs.empty() ? cluster.advance(Seconds{10}) : do_a_job();
    }
  }

  Simulation cluster;

 private:
  unsigned draw(unsigned below) { return random_() % below; }

  void hire(std::string& worker) {
    worker = std::to_string(++hired_);
    cluster.join(worker, 0);
    cluster.change(worker, [&](Offer::Builder offer) {
      offer.setEvaluateSlots(1 + draw(3));
      offer.setProposeSlots(1);
      offer.getDevice().setFingerprint(driver_);
    });
  }

  void replace(std::string& worker) {
    if (worker == sick_) sick_.clear();
    cluster.kill(worker);
    hire(worker);
  }

  void control(Control::Action action) {
    cluster.tell("user", [&](ToBroker::Builder message) {
      message.initControl().setSearch(1);
      message.getControl().setAction(action);
    });
    cluster.advance(Seconds{1});
  }

  void strike() {
    const unsigned luck = draw(8);
    if (luck < 2) return cluster.restart_broker();
    if (luck < 5) return replace(workers_[1]);
    if (luck == 5) sick_ = workers_[0];
    if (luck == 6 && sick_.empty()) {
      driver_ = std::to_string(draw(2));
      for (std::string& worker : workers_) replace(worker);
    }
    if (luck != 7) return;
    control(Control::Action::PAUSE);
    control(Control::Action::RESUME);
  }

  /// Its result may be lost, repeated, or heard by a broker that dies before storing it.
  void do_a_job() {
    std::ranges::shuffle(cluster.jobs, random_);
    const Simulation::Delivery delivery = cluster.take_job();
    const std::string job = str(delivery.job->getId());
    EXPECT_FALSE(is_answered_when_sent_.contains(job)) << job << " is paid for again";
    const Record<Result> result = cluster.perform(delivery);
    const unsigned luck = draw(16);
    if (luck == 0) return;
    cluster.crashes_before_storing = luck == 1;
    const std::size_t before = cluster.acknowledged.size();
    for (unsigned sends = luck < 3 ? 2 : 1; sends > 0; --sends)
      cluster.deliver(delivery.worker, result);
    EXPECT_GT(cluster.acknowledged.size(), before);
    if (!result->isProposed()) return;
    EXPECT_TRUE(cluster.search().answers.contains(job)) << job << " is acknowledged, and lost";
    const auto is_same = [&](const auto& each) { return view(each.job->getId()) == job; };
    if (std::ranges::none_of(cluster.jobs, is_same)) is_answered_when_sent_.insert(job);
  }

  std::mt19937 random_;
  std::array<std::string, 2> workers_;
  std::string sick_;
  std::string driver_;
  unsigned hired_ = 0;
  std::set<std::string> is_answered_when_sent_;
};

void expect_whole(Simulation& cluster) {
  const Search& search = cluster.search();
  const Record<Summary> live = cluster.core().summary(1);
  ASSERT_EQ(live->getState(), State::FINISHED) << to_json(live);
  EXPECT_EQ(search.candidates(), kCandidates);
  EXPECT_TRUE(search.unscreened.empty());

  std::set<std::string> jobs;
  for (const Record<Entry>& entry : cluster.log()) {
    if (!entry->isEvaluated() && !entry->isAnswered()) continue;
    const std::string job =
        str(entry->isAnswered() ? entry->getAnswered().getJob() : entry->getEvaluated().getJob());
    EXPECT_TRUE(jobs.insert(job).second) << job << " is counted twice";
  }
  for (const auto& [id, member] : search.members) {
    EXPECT_TRUE(member.verdict() != Verdict::PENDING || member.quarantined) << id;
    if (!member.passed()) continue;
    EXPECT_EQ(member.seat, search.seat) << id;
    EXPECT_DOUBLE_EQ(member.latency_us(), member.measurement.getRoundsUs()[0]) << id;
  }
  if (search.totals.quarantined == 0) {
    ASSERT_NE(search.champion(), nullptr);
    EXPECT_TRUE(search.champion()->audited());
  }
  cluster.restart_broker();
  EXPECT_EQ(cluster.core().summary(1), live);
}

TEST(Turbulence, SearchEndsWholeAndReplaysToTheSameStateOnThousandsOfSeeds) {
  for (unsigned seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Storm storm{seed};
    storm.blow();
    expect_whole(storm.cluster);
  }
}

TEST(Turbulence, SameEventsGiveTheSameLog) {
  Storm first{1};
  Storm second{1};
  first.blow();
  second.blow();
  EXPECT_EQ(first.cluster.log_bytes(), second.cluster.log_bytes());
}

/// Hears the message with a few bytes changed. Says whether that was refused.
bool is_refused_when_damaged(Simulation& cluster, const Record<ToBroker>& message,
                             std::mt19937& random) {
  std::string bytes = message.bytes();
  for (unsigned changes = 1 + (random() % 3); changes > 0; --changes)
    bytes[random() % bytes.size()] = static_cast<char>(random() % 2 == 0 ? random() : random() % 4);
  try {
    cluster.core().hear("stranger", *read_to_broker(bytes), {});
    return false;
  } catch (const InputError&) {
    return true;
  } catch (const Malformed&) {
    return true;
  }
}

TEST(Turbulence, DamagedMessagesAreRefusedOrTakenAndNeverBreakTheCoreOrItsLog) {
  unsigned refused = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random{seed};
    Storm storm{seed};
    Simulation& cluster = storm.cluster;
    for (int step = 0; step < 30; ++step) {
      cluster.advance(Seconds{1});
      if (cluster.jobs.empty()) continue;
      const Simulation::Delivery delivery = cluster.take_job();
      const Record<Result> result = cluster.perform(delivery);
      const auto message =
          message_to_broker([&](ToBroker::Builder built) { built.setResult(*result); });
      for (int tries = 0; tries < 3; ++tries)
        refused += is_refused_when_damaged(cluster, message, random) ? 1 : 0;
      cluster.deliver(delivery.worker, result);
    }
    const std::uint64_t evaluated = cluster.search().totals.evaluated;
    cluster.restart_broker();
    EXPECT_EQ(cluster.core().summary(1)->getEvaluated(), evaluated);
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace cultivar
