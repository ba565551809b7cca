#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/reports.h"

namespace cultivar {

/// Lines of JSON, by the name of their set: sft, infill, preference or repair.
using Dataset = std::map<std::string, std::vector<std::string>>;

/// Adds a search's examples. A kernel counts if it was audited, and the lower end of its speed-up
/// over the search's baseline is above `least_speedup`; or, where that is zero, if it passed.
void add_examples(Dataset& dataset, const Search& search, Archive& archive, double least_speedup);

}  // namespace cultivar
