#pragma once

#include <string>
#include <variant>

#include "models/model.h"

namespace cultivar {

struct ModelFailure {
  enum class Kind {
    passing,  ///< A later try may work.
    lost,     ///< Likewise, and this one may have been paid for.
    bad_key,
    no_credit,
    not_found,
    bad_request,
  };

  Kind kind;
  std::string cause;  ///< One line.
};

/// An error that is about one prompt alone (too long, or filtered) is a refused Completion.
using ModelAnswer = std::variant<Record<Completion>, ModelFailure>;

/// A Completion that used no tokens.
Record<Completion> plain_completion(const std::string& text, Completion::Ending ending);

/// For a reply's text, calls and the thinking that goes back with them. The longest that any token
/// cap allows is well under this, and a result that holds it twice over still reaches the broker.
constexpr std::size_t kMostReplyBytes = std::size_t{4} << 20;

/// The refusal that stands for a reply over that limit, and costs what the reply did.
Record<Completion> oversized_completion(Completion::Reader reply = {});

/// The reply, or that refusal.
Record<Completion> within_size_limit(const Record<Completion>& reply);

}  // namespace cultivar
