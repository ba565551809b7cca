#pragma once

#include <optional>
#include <vector>

#include "fitness/judge/timing/round.h"

namespace cultivar {

/// What a contest has found of one contender.
struct Scorecard : Findings {
  Samples rounds_us;                 ///< The objective in each round.
  std::vector<Samples> by_round_us;  ///< For each workload, its latency in each round.
  std::vector<Samples> samples_us;
  std::vector<double> latencies_us;  ///< Of the latest round, with estimates for what it left out.
  GateReadings gate_readings;
  bool too_good = false;
  bool outdid_reference = false;
  bool audited = false;
  unsigned cleared = 0;  ///< Workloads, in its best round.
  std::optional<Record<Profile>> profile;
  std::vector<Record<DrawnShape>> drawn_shapes;

  void add(const Findings& findings);
  /// A workload that was left out is taken to stand to `family_us` as the others do.
  void add(Task::Reader task, const Round& round, const std::vector<double>& family_us = {});

  /// For each workload, over all its rounds.
  [[nodiscard]] std::vector<double> typical_us() const;

  /// With no verdict if it has not failed and its contest is not `complete`.
  void write(Measurement::Builder measurement, bool complete) const;
};

}  // namespace cultivar
