#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "search/search_context.h"

/// What `status` says of a search that is idle.
namespace cultivar {

/// Of a search that has no work due: why it is over. Empty if it only waits for dollars.
std::optional<std::string> why_nothing_is_left(SearchContext& context);

/// Of a search that goes on: whether it is running or waiting, and what holds its models up.
std::pair<State, std::string> state_of_model_work(const SearchContext& context, bool needs_device,
                                                  const std::function<bool()>& has_new_question);

}  // namespace cultivar
