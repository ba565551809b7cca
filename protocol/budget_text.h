#pragma once

#include <algorithm>
#include <string>

#include "protocol/report.capnp.h"
#include "support/text.h"

/// What a search has left of its budgets, for people. Each text is empty where it has no limit
/// of its own.
namespace cultivar {

inline std::string time_left(Summary::Reader search) {
  const double limit = search.getBudget().getSeconds();
  return limit > 0 ? format_duration(Seconds{std::max(0.0, limit - search.getSeconds())}) : "";
}

inline std::string money_left(Summary::Reader search) {
  const double limit = search.getBudget().getUsd();
  return limit > 0 && !search.getPooled() ? format_dollars(std::max(limit - search.getUsd(), 0.0))
                                          : "";
}

}  // namespace cultivar
