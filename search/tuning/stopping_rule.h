#pragma once

#include "population/search.h"

namespace cultivar {

/// A family's knobs can be found flat once so many of its members have passed.
inline constexpr std::size_t kFewestProbed = 13;
/// Only so many have a say, and the family gets no more members until those have been judged.
inline constexpr std::size_t kMostProbed = 19;

/// Whether the family's first members show that more trials would gain nothing: every knob has been
/// varied, and neither the objective nor any one workload has moved by more than noise does.
bool has_flat_knobs(const Search& search, const Family& family);
/// Whether those of them that have been judged leave that open.
bool may_have_flat_knobs(const Search& search, const Family& family);

}  // namespace cultivar
