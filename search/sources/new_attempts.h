#pragma once

#include "search/sources/model_source.h"

namespace cultivar {

/// Asks for a new idea on the island whose turn it is.
class NewAttempts final : public ModelSource {
 public:
  using ModelSource::ModelSource;

  bool due(Phase phase, const Take& take) override {
    if (search_.learns() || !may_ask(phase)) return false;
    const std::optional<unsigned> island = context_.islands.next();
    if (!island) return false;
    const ModelWork work{.island = *island};
    return (!all_only_infill(search_) || can_infill(work)) && take(work);
  }
};

}  // namespace cultivar
