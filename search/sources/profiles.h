#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Profiles a parent that an island is waiting for.
class Profiles final : public DeviceSource {
 public:
  explicit Profiles(SearchContext& context) : DeviceSource{context, "profile-"} {}

  bool due(Phase phase, const Take& take) override {
    const Family* parent =
        phase == Phase::searching && context_.has_room() ? context_.islands.unprofiled() : nullptr;
    return parent != nullptr &&
           take(DeviceWork{job_id(std::to_string(parent->best)), Purpose::PROFILE, {parent->best}});
  }
};

}  // namespace cultivar
