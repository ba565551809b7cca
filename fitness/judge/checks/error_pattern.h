#pragma once

#include <string>
#include <vector>

#include "fitness/judge/layout.h"
#include "fitness/tally.h"

namespace cultivar {

struct WrongValue {
  std::uint64_t index;
  double actual;
  double expected;
};

/// The wrong ones in a run of an output's values, from its first wrong one on.
using Excerpt = std::vector<WrongValue>;

/// Where an output's wrong values lie and how they are wrong, as hints for its kernel's author,
/// each after a semicolon. Empty if nothing stands out.
std::string pattern_of(const Slot& slot, const Tally& tally, const Excerpt& excerpt);

}  // namespace cultivar
