#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// The duels by which a search that learns skills finds out what each optimisation is worth.
class SkillDuels final : public DeviceSource {
 public:
  explicit SkillDuels(SearchContext& context) : DeviceSource{context, "exam-"} {}

  bool due(Phase /*phase*/, const Take& take) override {
    const auto duel = learning_progress(search_).duel;
    return duel && take(DeviceWork{job_id(fmt::format("{}-{}", duel->first, duel->second)),
                                   Purpose::DUEL,
                                   {duel->first, duel->second},
                                   Scrutiny::AUDIT});
  }
};

}  // namespace cultivar
