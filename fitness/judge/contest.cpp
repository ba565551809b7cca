#include "fitness/judge/contest.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "protocol/fields.h"
#include "support/duel.h"
#include "support/hash.h"
#include "tasks/objective.h"

namespace cultivar {
namespace {

constexpr std::size_t kBaselineRounds = 5;

struct Scorecard {
  const std::string* library;
  std::optional<Failure> failure;
  Samples rounds_us;
  std::vector<Samples> samples_us;

  void add(Task::Reader task, const Round& round) {
    failure = round.failure;
    if (failure) return;
    samples_us.resize(round.samples_us.size());
    std::vector<double> medians;
    for (std::size_t i = 0; i < samples_us.size(); ++i) {
      const Samples& more = round.samples_us[i];
      samples_us[i].insert(samples_us[i].end(), more.begin(), more.end());
      medians.push_back(median(more));
    }
    rounds_us.push_back(objective_of(task, medians));
  }

  void write_timings(Measurement::Builder measurement) const {
    measurement.setLatencyUs(std::exp(mean(logarithms(rounds_us))));
    fill(measurement.initRoundsUs(rounds_us.size()), rounds_us);
    auto timings = measurement.initWorkloads(samples_us.size());
    for (unsigned i = 0; i < samples_us.size(); ++i) {
      const Samples& samples = samples_us[i];
      timings[i].setLatencyUs(median(samples));
      timings[i].setSamples(samples.size());
      if (samples.size() >= 3) {
        timings[i].setNoise(
            static_cast<float>(median_absolute_deviation(samples) / median(samples)));
      }
    }
  }
};

bool is_over(Purpose purpose, const std::vector<Scorecard>& cards) {
  const Samples& first = cards.at(0).rounds_us;
  if (purpose == Purpose::DUEL) return judge_duel(first, cards.at(1).rounds_us) != Duel::undecided;
  return first.size() >= (purpose == Purpose::SCREEN ? 1 : kBaselineRounds);
}

Round play(Bench& bench, EvaluateJob::Reader job, const std::string& library) {
  if (library.empty()) return bench.time_reference();
  if (job.getPurpose() == Purpose::SCREEN)
    return bench.screen(library, to_vector(job.getChampionUs()));
  return bench.confirm(library);
}

/// Says whether every contender got through.
bool play_out(Bench& bench, Task::Reader task, EvaluateJob::Reader job,
              std::vector<Scorecard>& cards) {
  std::vector<Scorecard*> order;
  order.reserve(cards.size());
  for (Scorecard& card : cards) order.push_back(&card);
  std::mt19937_64 random{secret_number()};
  while (!is_over(job.getPurpose(), cards)) {
    // In a fixed order, whatever depends on who ran last would always favour one side.
    std::ranges::shuffle(order, random);
    for (Scorecard* card : order) {
      card->add(task, play(bench, job, *card->library));
      if (card->failure) return false;
    }
  }
  return true;
}

}  // namespace

Record<Evaluation> hold_contest(Bench& bench, Task::Reader task, EvaluateJob::Reader job,
                                const std::vector<std::string>& libraries) {
  std::vector<Scorecard> cards;
  cards.reserve(libraries.size());
  for (const std::string& library : libraries) cards.push_back({&library});
  const bool complete = play_out(bench, task, job, cards);

  return Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
    evaluation.setPurpose(job.getPurpose());
    auto measurements = evaluation.initMeasurements(cards.size());
    for (unsigned i = 0; i < cards.size(); ++i) {
      measurements[i].setVariant(job.getContenders()[i].getVariant());
      if (const auto& failure = cards[i].failure) {
        measurements[i].setVerdict(failure->verdict);
        measurements[i].setReason(failure->reason);
      } else if (complete) {
        measurements[i].setVerdict(Verdict::PASS);
        cards[i].write_timings(measurements[i]);
      }
    }
  });
}

}  // namespace cultivar
