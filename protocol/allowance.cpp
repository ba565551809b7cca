#include "protocol/allowance.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace cultivar {

std::string time_left(Summary::Reader search) {
  const double limit = search.getBudget().getSeconds();
  return limit > 0 ? format_duration(Seconds{std::max(0.0, limit - search.getSeconds())}) : "";
}

std::string money_left(Summary::Reader search) {
  const double limit = search.getBudget().getUsd();
  return limit > 0 ? format_dollars(std::max(limit - search.getUsd(), 0.0)) : "";
}

std::string format_dollars(double usd) {
  return std::isnan(usd) ? "-" : fmt::format("${:.2f}", usd);
}

}  // namespace cultivar
