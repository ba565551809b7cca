#pragma once

#include <set>
#include <utility>

#include "search/sources/device_source.h"

namespace cultivar {

/// Gives each variant its first verdict and time, oldest first.
class Screens final : public DeviceSource {
 public:
  explicit Screens(SearchContext& context) : DeviceSource{context, "screen-"} {}

  bool due(Phase /*phase*/, const Take& take) override {
    const std::set<VariantId>& unscreened = search_.unscreened;
    if (unscreened.empty()) return false;
    const std::pair version{context_.retries.version(), search_.full_refreshes};
    if (std::exchange(version_, version) != version) leased_through_ = kNoVariant;

    bool all_leased = true;
    for (auto id = unscreened.upper_bound(leased_through_); id != unscreened.end(); ++id) {
      DeviceWork screen = screen_of(context_.journal, *id);
      all_leased = all_leased && context_.fleet.is_leased(screen.id);
      if (all_leased) {
        leased_through_ = *id;
      } else if (take(std::move(screen))) {
        return true;
      }
    }
    return all_leased && take(DeviceWork{.start = DeviceWork::Start::not_yet});
  }

 private:
  /// Every screen up to this one is out. Walking them would cost more the larger the fleet.
  VariantId leased_through_ = kNoVariant;
  std::pair<std::size_t, std::size_t> version_;  ///< For which that holds.
};

}  // namespace cultivar
