#pragma once

#include <string>
#include <vector>

#include "results/reports.h"

namespace cultivar::html {

/// A search to report on.
struct Source {
  const Search& search;
  Record<Summary> summary;
};

/// A whole HTML document that needs no other file and may make no request. It needs at least one
/// search, and several get an overview.
std::string page(const std::vector<Source>& sources);

}  // namespace cultivar::html
