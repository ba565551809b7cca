#pragma once

#include <optional>
#include <string>

#include "population/search.h"

/// When buying more replies is no longer worth it.
namespace cultivar {

/// A model is given up after so many refusals in a row, whatever the settings.
constexpr unsigned kRefusalsTolerated = 5;

/// Why the search asks this model no more, if it does not. `in_pool` has the replies to all the
/// searches that were submitted with it.
std::optional<std::string> reason_to_give_up(const Search& search, const std::string& model,
                                             const Streaks& in_pool);

/// Why the search asks no model for more, if it does not.
std::optional<std::string> reason_to_stop_asking(const Search& search);

}  // namespace cultivar
