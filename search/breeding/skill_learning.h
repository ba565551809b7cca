#pragma once

#include <optional>
#include <string>
#include <vector>

#include "population/search.h"

namespace cultivar {

/// One optimisation of the expert's kernel, and how far it has come towards being a skill.
struct Step {
  const Attempt* removal;
  VariantId richer;
  VariantId simpler;
  const Attempt* rederival = nullptr;  ///< Set if that brought the gain back, with a lesson.
  std::string name;                    ///< Of that lesson.
  double loss = 1;                     ///< How many times as long the simpler takes, by a duel.
  double reproduced = 1;               ///< The speed-up that it then proved on a fresh kernel.
};

struct Exercise {
  Operator op;
  VariantId parent = kNoVariant;
  std::size_t step = 0;  ///< For `rederive` and `reproduce`.
};

/// Where a search that learns skills stands.
///
/// It takes optimisations out of its first kernel one by one. Each that mattered is put back from
/// a hint, and written down. Last, they are applied in the opposite order to a plain draft, from
/// what was written alone, and each must win a duel there.
struct LearningProgress {
  std::vector<Step> steps;            ///< In order of removal.
  std::vector<std::string> refusals;  ///< Removals that broke the kernel.
  std::vector<Exercise> due;
  std::optional<std::pair<VariantId, VariantId>> duel;  ///< The one that is owed.
};

LearningProgress learning_progress(const Search& search);

}  // namespace cultivar
