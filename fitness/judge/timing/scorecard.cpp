#include "fitness/judge/timing/scorecard.h"

#include "protocol/fields.h"
#include "tasks/shapes/objective.h"

namespace cultivar {

void Scorecard::add(const Findings& findings) {
  if (!failure) failure = findings.failure;
  notes.insert(findings.notes.begin(), findings.notes.end());
}

void Scorecard::add(Task::Reader task, const Round& round, const std::vector<double>& family_us) {
  add(round);
  cleared = std::max(cleared, round.cleared);
  samples_us.resize(round.samples_us.size());
  if (failure) return;
  too_good |= round.too_good;
  outdid_reference |= round.outdid_reference;
  if (outdid_reference)
    notes.insert("it matches the reference only when that is computed in higher precision");

  latencies_us.resize(round.samples_us.size());
  by_round_us.resize(round.samples_us.size());
  Samples ratios;
  for (std::size_t i = 0; i < samples_us.size(); ++i) {
    const Samples& more = round.samples_us[i];
    if (more.empty()) continue;
    samples_us[i].insert(samples_us[i].end(), more.begin(), more.end());
    latencies_us[i] = trimmed_mean(more);
    by_round_us[i].push_back(latencies_us[i]);
    if (!family_us.empty()) ratios.push_back(latencies_us[i] / family_us[i]);
  }
  for (std::size_t i = 0; i < samples_us.size(); ++i) {
    if (round.samples_us[i].empty())
      latencies_us[i] = family_us.at(i) * std::exp(mean(logarithms(ratios)));
  }
  rounds_us.push_back(objective_of(task, latencies_us));
}

std::vector<double> Scorecard::typical_us() const {
  std::vector<double> typical = latencies_us;
  for (std::size_t i = 0; i < typical.size(); ++i) {
    if (!samples_us[i].empty()) typical[i] = trimmed_mean(samples_us[i]);
  }
  return typical;
}

void Scorecard::write(Measurement::Builder measurement, bool complete) const {
  fill(measurement.initNotes(notes.size()), notes);
  measurement.setAudited(audited);
  if (profile) measurement.setProfile(**profile);
  if (failure) {
    measurement.setVerdict(failure->verdict);
    measurement.setReason(failure->reason);
    measurement.setProgress(static_cast<float>(cleared) /
                            static_cast<float>(std::max<std::size_t>(samples_us.size(), 1)));
    return;
  }
  if (!complete || rounds_us.empty()) return;

  measurement.setVerdict(Verdict::PASS);
  measurement.setLatencyUs(std::exp(mean(logarithms(rounds_us))));
  fill(measurement.initRoundsUs(rounds_us.size()), rounds_us);
  if (!drawn_shapes.empty()) fill(measurement.initDrawnShapes(drawn_shapes.size()), drawn_shapes);
  const std::vector<double> typical = typical_us();
  auto timings = measurement.initWorkloads(samples_us.size());
  for (unsigned i = 0; i < samples_us.size(); ++i) {
    const Samples& samples = samples_us[i];
    timings[i].setLatencyUs(typical[i]);
    timings[i].setSamples(samples.size());
    if (samples.size() >= 3)
      timings[i].setNoise(static_cast<float>(median_absolute_deviation(samples) / median(samples)));
    if (const Samples& rounds = by_round_us[i]; rounds.size() >= 2) {
      timings[i].setMargin(static_cast<float>(student_quantile(0.975, rounds.size() - 1) *
                                              standard_error(logarithms(rounds))));
    }
  }
}

}  // namespace cultivar
