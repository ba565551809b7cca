#pragma once

#include "search/sources/model_source.h"

namespace cultivar {

/// Asks for the next step of a search that learns skills.
class SkillExercises final : public ModelSource {
 public:
  using ModelSource::ModelSource;

  bool due(Phase phase, const Take& take) override {
    const std::vector<Exercise> exercises = learning_progress(search_).due;
    return !exercises.empty() && !all_only_infill(search_) && may_ask(phase) &&
           take(ModelWork{.island = 1, .exercise = exercises[0]});
  }
};

}  // namespace cultivar
