#pragma once

#include <string_view>

#include "models/providers/dialect.h"
#include "models/providers/provider_json.h"

/// Steering OpenAI's cache to the system text, which is the part that a search's requests share.
namespace cultivar::wire {

/// From GPT-5.6 on, a request with no breakpoint is written to the cache whole, at a surcharge.
bool takes_cache_breakpoints(const Recipient& recipient);

/// A message's content: one block of this type, with a breakpoint after it.
Json cached_content(std::string_view type, std::string_view text);

/// Adds the fields of a request that are about the cache, if the recipient has any.
void add_cache_options(Json& body, std::string_view system, const Recipient& recipient);

}  // namespace cultivar::wire
