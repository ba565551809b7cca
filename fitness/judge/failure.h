#pragma once

#include <string>

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// Why some code does not pass, in words that a model can act on.
struct Failure {
  Verdict verdict;
  std::string reason;
};

}  // namespace cultivar
