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

}  // namespace cultivar
