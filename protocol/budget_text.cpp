#include "protocol/budget_text.h"

#include <algorithm>

#include "support/text.h"

namespace cultivar {

std::string time_left(Summary::Reader search) {
  const double limit = search.getBudget().getSeconds();
  return limit > 0 ? format_duration(Seconds{std::max(0.0, limit - search.getSeconds())}) : "";
}

std::string money_left(Summary::Reader search) {
  const double limit = search.getBudget().getUsd();
  return limit > 0 && !search.getPooled() ? format_dollars(std::max(limit - search.getUsd(), 0.0))
                                          : "";
}

}  // namespace cultivar
