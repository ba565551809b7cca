#pragma once

#include <string>

#include "protocol/report.capnp.h"

/// What a search has left of its budgets, for people. Each text is empty where there is no limit.
namespace cultivar {

std::string time_left(Summary::Reader search);
std::string money_left(Summary::Reader search);

/// "$1.20", or "-" where a model has no price.
std::string format_dollars(double usd);

}  // namespace cultivar
