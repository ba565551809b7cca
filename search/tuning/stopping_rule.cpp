#include "search/tuning/stopping_rule.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "support/statistics.h"

namespace cultivar {
namespace {

/// Screens of one kernel on a quiet device differ by less than these ratios.
constexpr double kObjectiveNoise = 1.03;
constexpr double kWorkloadNoise = 1.05;
/// A workload of a few microseconds varies more: between screens about as much as between calls.
constexpr double kGainOverNoise = 5;

using Members = std::vector<const VariantState*>;

bool varies_every_knob(const Members& members, const KnobSpace& space) {
  for (unsigned knob = 0; knob < space.knobs().size(); ++knob) {
    const auto differs = [&](const VariantState* member) {
      return member->variant->getKnobs()[knob] != members[0]->variant->getKnobs()[knob];
    };
    if (space.knobs()[knob].values.size() > 1 && std::ranges::none_of(members, differs))
      return false;
  }
  return true;
}

/// Even one slow screen counts, since the tuner seldom goes back to a value that did badly.
bool objective_is_level(const Members& members) {
  const auto [fastest, slowest] = std::ranges::minmax(members, {}, &VariantState::latency_us);
  return slowest->latency_us() <= kObjectiveNoise * fastest->latency_us();
}

/// A splice can use a setting that gains on one workload, even if it loses on another.
bool gains_on_a_workload(const Members& members) {
  for (unsigned i = 0; i < members[0]->measurement.getWorkloads().size(); ++i) {
    Samples latencies;
    Samples noises{0};
    for (const VariantState* member : members) {
      const Timing::Reader timing = member->measurement.getWorkloads()[i];
      latencies.push_back(timing.getLatencyUs());
      if (std::isfinite(timing.getNoise())) noises.push_back(timing.getNoise());
    }
    const double least_gain = std::max(kWorkloadNoise, 1 + (kGainOverNoise * mean(noises)));
    if (median(latencies) > least_gain * std::ranges::min(latencies)) return true;
  }
  return false;
}

Members probes_of(const Search& search, const Family& family) {
  Members passed;
  for (const VariantId id :
       std::span{family.members}.first(std::min(family.members.size(), kMostProbed))) {
    if (const VariantState& member = search.members.at(id); member.passed())
      passed.push_back(&member);
  }
  return passed;
}

}  // namespace

bool may_have_flat_knobs(const Search& search, const Family& family) {
  if (family.judged >= kMostProbed) return false;
  const Members passed = probes_of(search, family);
  return passed.empty() || objective_is_level(passed);
}

bool has_flat_knobs(const Search& search, const Family& family) {
  const Members passed = probes_of(search, family);
  return passed.size() >= kFewestProbed && objective_is_level(passed) &&
         varies_every_knob(passed, family.space()) && !gains_on_a_workload(passed);
}

}  // namespace cultivar
