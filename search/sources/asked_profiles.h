#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Profiles a try, where its model has asked for that.
class AskedProfiles final : public DeviceSource {
 public:
  explicit AskedProfiles(SearchContext& context) : DeviceSource{context, "asked-profile-"} {}

  bool due(Phase /*phase*/, const Take& take) override {
    for (const VariantId id : search_.asked_profiles) {
      if (search_.members.at(id).passed() &&
          take(DeviceWork{job_id(std::to_string(id)), Purpose::PROFILE, {id}}))
        return true;
    }
    return false;
  }
};

}  // namespace cultivar
