#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// A change to one input that leaves it valid, as far as its name and its values tell.
struct Variation {
  std::string words;  ///< They follow "with".
  /// Each goes further than the last, for an input that does not show yet. One returns false if it
  /// has changed nothing.
  std::vector<std::function<bool(Case&)>> steps;
  bool is_of_mask = false;
};

/// For each input that new random values do not already put to the test.
std::vector<Variation> variations_of(TaskContext& context, const WorkloadState& workload);

}  // namespace cultivar
