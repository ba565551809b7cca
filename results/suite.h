#pragma once

#include <string>
#include <vector>

#include "population/search.h"
#include "protocol/export.capnp.h"
#include "tasks/sol/baselines.h"

/// Many tasks, scored as their benchmarks score them.
namespace cultivar {

/// One for each class of device. A task counts as correct if it has a champion that its benchmark
/// would pass, and is not among the `excluded`. The `unread` tasks, which have no search, count
/// against each suite. Throws InputError for baselines that do not fit.
std::vector<Record<SuiteReport>> report_suites(const std::vector<const Search*>& searches,
                                               const SolBaselines& baselines,
                                               const std::set<SearchId>& excluded = {},
                                               unsigned unread = 0);

/// With those that could not be read.
unsigned task_count(SuiteReport::Reader suite);

/// Its last lines alone.
std::string totals_text(SuiteReport::Reader suite);
std::string plain_text(SuiteReport::Reader suite);

/// A row for each task, and then one with no task's name for each suite as a whole.
std::string csv_text(const std::vector<Record<SuiteReport>>& suites);

}  // namespace cultivar
