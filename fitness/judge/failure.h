#pragma once

#include <optional>
#include <set>
#include <string>

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// Why some code does not pass, in words that a model can act on.
struct Failure {
  Verdict verdict;
  std::string reason;
};

/// What one examination of a kernel has found.
struct Findings {
  std::optional<Failure> failure;
  std::set<std::string> notes;  ///< What a reader should know, though it fails nothing.
};

}  // namespace cultivar
