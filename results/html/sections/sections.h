#pragma once

#include <vector>

#include "results/html/markup.h"
#include "results/html/page.h"

/// The sections of a report, each written by a file of its own. One with nothing to say is empty.
namespace cultivar::html {

/// How much one search may put on the page. Those of a large suite get less.
struct Room {
  std::size_t dots;        ///< In the chart.
  std::size_t code_bytes;  ///< For the champion's source, and again for its lineage's diffs.
  std::size_t items;       ///< Of wins, and of traps.
};

/// One search, with all that its sections read.
struct Subject : Source {
  Record<ShowReport> champion;  ///< Empty if it has none.
  Room room;
};

/// The task, its champion and the speed-ups.
Markup answer(const Subject& subject);
/// Whether it is worth shipping, workload by workload.
Markup verdict(const Subject& subject);
Markup drawn_shapes(const Subject& subject);
Markup timeline(const Subject& subject);
Markup trust(const Subject& subject);
Markup lineage(const Subject& subject);
Markup workloads(const Subject& subject);
Markup conclusions(const Subject& subject);
Markup failures(const Subject& subject);
Markup cost(const Subject& subject);
Markup source(const Subject& subject);

/// A row for each, which links to its part.
Markup overview(const std::vector<Subject>& subjects);

/// How many of the checks in `trust` a reader should weigh, and that in a few words.
std::size_t count_caveats(const Subject& subject);
Markup caveat_badge(std::size_t caveats);
Markup state_badge(State state);

/// Whether the search promoted it, and has since taken that back.
bool is_withdrawn(const Search& search, VariantId champion);

}  // namespace cultivar::html
