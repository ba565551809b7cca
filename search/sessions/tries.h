#pragma once

#include "protocol/wire.capnp.h"
#include "search/search_context.h"

namespace cultivar {

/// Records the request's kernel as a try, unless it is one already or the search takes no new
/// kernel for now, and says how the attempt's tries stand. Throws InputError, with nothing
/// recorded.
Record<SessionReport> take_try(SearchContext& context, TryRequest::Reader request);

}  // namespace cultivar
