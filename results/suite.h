#pragma once

#include <string>
#include <vector>

#include "population/search.h"
#include "protocol/export.capnp.h"
#include "tasks/sol/baselines.h"

/// Many tasks, scored as their benchmarks score them.
namespace cultivar {

/// One for each class of device. A task counts as correct if it has a champion that its benchmark
/// would pass, and is not among the `excluded`. Throws InputError for baselines that do not fit.
std::vector<Record<SuiteReport>> report_suites(const std::vector<const Search*>& searches,
                                               const SolBaselines& baselines,
                                               const std::set<SearchId>& excluded = {});

/// Its last lines alone.
std::string totals_text(SuiteReport::Reader suite);
std::string plain_text(SuiteReport::Reader suite);

/// A row for each task, and then one with no task's name for each suite as a whole.
std::string csv_text(const std::vector<Record<SuiteReport>>& suites);

}  // namespace cultivar
