#pragma once

#include <map>
#include <string>
#include <vector>

#include "population/search.h"

/// Choosing models and operators by what they have yielded for what they cost.
namespace cultivar {

/// One of `models`, which is not empty. Each is tried once. With no bandit, they take turns.
const std::string& choose_model(const Search& search, const std::vector<std::string>& models);

/// The weights of the operators that may be drawn: their rates, leaning to those that did better.
std::map<Operator, double> operator_weights(const Search& search);

}  // namespace cultivar
