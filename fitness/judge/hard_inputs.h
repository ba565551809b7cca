#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "fitness/recipe.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// A way to make a task's random inputs less kind, while they stay inputs that it could be given.
struct Hardship {
  std::string_view words;
  /// Empty for an input that stays as it is.
  std::optional<Distortion> (*change)(Distribution::Reader distribution);
};

std::span<const Hardship> hardships();

/// Costs values that share a scale their low bits, and floating point nothing.
const Hardship& outliers();

}  // namespace cultivar
