#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "protocol/log.capnp.h"
#include "support/statistics.h"

namespace cultivar {

/// Version 0.1.0 logged no outcomes, so its stores are read by its rule. Never change this.
inline bool won_by_first_rule(capnp::List<double>::Reader challenger,
                              capnp::List<double>::Reader rival) {
  constexpr std::array<unsigned, 7> kLooks{4, 8, 13, 20, 32, 48, 72};
  const unsigned rounds = std::min(challenger.size(), rival.size());
  if (std::ranges::count(kLooks, rounds) == 0) return false;
  Samples gains;
  for (unsigned i = 0; i < rounds; ++i) gains.push_back(std::log(rival[i] / challenger[i]));
  const double margin =
      student_quantile(1 - (0.001 / kLooks.size()), rounds - 1) * standard_error(gains);
  return mean(gains) - std::log1p(0.002) > margin;
}

/// Whether the challenger won this logged duel. A change to the judge's rule does not change that.
inline bool challenger_won(Entry::Evaluated::Reader duel) {
  if (duel.getDuel() != DuelOutcome::UNRECORDED) return duel.getDuel() == DuelOutcome::WON;
  const auto found = duel.getEvaluation().getMeasurements();
  return won_by_first_rule(found[0].getRoundsUs(), found[1].getRoundsUs());
}

}  // namespace cultivar
