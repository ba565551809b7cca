#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "population/population.h"

namespace cultivar {

/// Lines of JSON, by the name of their set: sft, infill, preference or repair.
using Dataset = std::map<std::string, std::vector<std::string>>;

using KernelReader = std::function<Record<Kernel>(VariantId)>;

/// Adds a search's examples. A kernel counts if it was audited, and the lower end of its speed-up
/// over the search's baseline is above `least_speedup`; or, where that is zero, if it passed.
void add_examples(Dataset& dataset, const Search& search, const KernelReader& kernels,
                  Archive& archive, double least_speedup);

}  // namespace cultivar
