#pragma once

#include <string>
#include <vector>

#include "results/reports.h"

namespace cultivar::html {

/// A search to report on, and how its variants are read.
struct Source {
  const Search& search;
  Record<Summary> summary;
  VariantReader reader;
};

/// A whole HTML document that needs no other file and may make no request. It needs at least one
/// search, and several get an overview. `archive` is what they were folded from.
std::string page(const std::vector<Source>& sources, Archive& archive);

}  // namespace cultivar::html
