#include "support/duel.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace cultivar {
namespace {

/// A win is looked for after these rounds alone, and each look gets an equal share of the risk.
constexpr std::array<std::size_t, 7> kLooks{4, 8, 13, 20, 32, 48, 72};
constexpr double kRiskPerLook = 0.001 / kLooks.size();

/// Giving up can only lower the risk of a false win, so it is considered after every round.
constexpr std::size_t kRoundsBeforeGivingUp = 3;
constexpr double kBenefitOfDoubt = 0.92;

double margin(double deviation, std::size_t rounds) {
  return student_quantile(1 - kRiskPerLook, rounds - 1) * deviation / std::sqrt(rounds);
}

}  // namespace

Duel judge_duel(const Samples& challenger, const Samples& incumbent) {
  const std::size_t rounds = std::min(challenger.size(), incumbent.size());
  if (rounds < kRoundsBeforeGivingUp) return Duel::undecided;

  Samples gains;
  for (std::size_t i = 0; i < rounds; ++i) gains.push_back(std::log(incumbent[i] / challenger[i]));
  const double lead = mean(gains) - std::log1p(kSmallestGain);
  const double error = standard_error(gains);
  const double deviation = error * std::sqrt(rounds);

  const bool is_look = std::ranges::find(kLooks, rounds) != kLooks.end();
  if (is_look && lead > margin(deviation, rounds)) return Duel::won;

  const double hopeful_lead = lead + (student_quantile(kBenefitOfDoubt, rounds - 1) * error);
  const bool hopeless = !(hopeful_lead > margin(deviation, kLooks.back()));
  return hopeless || rounds >= kLooks.back() ? Duel::lost : Duel::undecided;
}

}  // namespace cultivar
