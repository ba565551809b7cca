#pragma once

#include "support/statistics.h"

namespace cultivar {

/// The smallest gain that is worth a promotion.
constexpr double kSmallestGain = 0.002;

enum class Duel { undecided, won, lost };

/// Where a challenger stands, given each side's latency in the same rounds.
///
/// It has won when a one-sided 99.9% bound, corrected for each look, shows more than the smallest
/// gain. It has lost when more rounds are unlikely to show that. By 72 it is always decided.
Duel judge_duel(const Samples& challenger, const Samples& incumbent);

}  // namespace cultivar
