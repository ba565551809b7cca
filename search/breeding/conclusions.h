#pragma once

#include "search/search_context.h"

namespace cultivar {

/// Ends the attempts that have run their course, and those that no planned model can answer.
void conclude_attempts(SearchContext& context);

}  // namespace cultivar
