#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "population/population.h"

namespace cultivar::html {

/// What the log tells of one search, and the fold does not keep.
struct History {
  struct Work {
    std::uint64_t evaluations = 0;
    double build_seconds = 0;
    double judge_seconds = 0;
  };

  std::vector<double> promoted_at;  ///< On the search's clock, for each of `Search::champions`.
  std::map<Purpose, Work> work;
  std::set<std::string> benched;  ///< Workers whose measurements were taken back.
};

/// One for each search, from a pass over the log. It goes no further than each had been folded,
/// though a live log has grown since.
std::map<SearchId, History> read_histories(const std::vector<const Search*>& searches,
                                           Archive& archive);

}  // namespace cultivar::html
