#pragma once

#include "search/sources/model_source.h"

namespace cultivar {

/// Asks for a fix to an attempt that has failed.
class Repairs final : public ModelSource {
 public:
  using ModelSource::ModelSource;

  bool due(Phase phase, const Take& take) override {
    for (const std::string& id : search_.open_attempts) {
      const Attempt& attempt = search_.attempts.at(id);
      if (!needs_repair(search_, attempt)) continue;
      return !all_only_infill(search_) && may_ask(phase) &&
             take(ModelWork{.island = attempt.island, .repairs = &attempt});
    }
    return false;
  }
};

}  // namespace cultivar
