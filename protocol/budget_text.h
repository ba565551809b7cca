#pragma once

#include <string>

#include "protocol/report.capnp.h"

/// What a search has left of its budgets, for people. Each text is empty where it has no limit
/// of its own.
namespace cultivar {

std::string time_left(Summary::Reader search);
std::string money_left(Summary::Reader search);

}  // namespace cultivar
