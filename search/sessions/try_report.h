#pragma once

#include "protocol/session.capnp.h"
#include "search/search_context.h"

namespace cultivar {

/// All that the search knows of a try. It is `complete` once it has its verdict.
void describe_try(TryReport::Builder report, SearchContext& context, const TriedKernel& tried);

}  // namespace cultivar
