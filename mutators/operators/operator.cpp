#include "mutators/operators/operator.h"

#include <algorithm>
#include <array>

#include "mutators/operators/crossover.h"
#include "mutators/operators/draft.h"
#include "mutators/operators/infill.h"
#include "mutators/operators/mutate.h"
#include "mutators/operators/repair.h"
#include "mutators/operators/skill_learning.h"
#include "protocol/names.h"
#include "support/error.h"

namespace cultivar {

std::span<const ModelOperator> model_operators() {
  static constexpr std::array kOperators{kInfill, kCrossover, kMutate,   kDraft,
                                         kRepair, kSimplify,  kRederive, kReproduce};
  return kOperators;
}

const ModelOperator& model_operator(Operator id) {
  const auto found = std::ranges::find(model_operators(), id, &ModelOperator::id);
  if (found == model_operators().end())
    throw Error{"the {} operator uses no model, so it has no prompt", name_of(id)};
  return *found;
}

}  // namespace cultivar
