#pragma once

#include "search/sources/model_source.h"

namespace cultivar {

/// Asks for a new idea on the next island that is ready for one.
class NewAttempts final : public ModelSource {
 public:
  using ModelSource::ModelSource;

  bool due(Phase phase, const Take& take) override {
    if (search_.learns() || !may_ask(phase)) return false;
    for (const VariantId start : search_.starts) {
      if (!context_.knobs.is_tuned(search_.families.at(start))) return false;
    }
    const bool must_infill = all_only_infill(search_);
    const std::vector<unsigned> islands = search_.island_numbers();
    for (std::size_t turn = 0; turn < islands.size(); ++turn) {
      const ModelWork work{.island = islands[(search_.attempts.size() + turn) % islands.size()]};
      if (context_.islands.is_ready(work.island) && (!must_infill || can_infill(work)))
        return take(work);
    }
    return false;
  }
};

}  // namespace cultivar
