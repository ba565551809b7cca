#pragma once

#include <span>
#include <string>

#include "protocol/propose.capnp.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// One way of asking a model for a kernel.
struct ModelOperator {
  Operator id;
  /// What the prompt asks for.
  std::string (*request)(Task::Reader, ProposeJob::Reader);
  /// Its weight when an island draws the operator of a new attempt, before the bandit's. Null for
  /// one that is never drawn, since a work source asks for it.
  double (*rate)(SearchSettings::Reader) = nullptr;
  bool takes_partner = false;  ///< A second parent, which has a gain that the first lacks.
  bool takes_region = false;   ///< One region of its parent, which the reply replaces.
  bool takes_skills = false;   ///< Its prompt offers some.
};

std::span<const ModelOperator> model_operators();

/// Throws Error for an operator that uses no model.
const ModelOperator& model_operator(Operator id);

}  // namespace cultivar
