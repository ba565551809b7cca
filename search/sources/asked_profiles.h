#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Profiles a try, where its model has asked for that.
class AskedProfiles final : public DeviceSource {
 public:
  explicit AskedProfiles(SearchContext& context) : DeviceSource{context, "asked-profile-"} {}

  bool due(Phase /*phase*/, const Take& take) override {
    for (const VariantId id : search_.asked_profiles) {
      if (search_.members.at(id).passed() && take(DeviceWork{.id = job_id(std::to_string(id)),
                                                             .purpose = Purpose::PROFILE,
                                                             .contenders = {id},
                                                             .with_stalls = true}))
        return true;
    }
    return false;
  }

 private:
  /// Otherwise it would be asked for again, for ever.
  [[nodiscard]] bool accepts(Evaluation::Reader evaluation) const override {
    return evaluation.getMeasurements()[0].getProfile().getWithStalls();
  }
};

}  // namespace cultivar
