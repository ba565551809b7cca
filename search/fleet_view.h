#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "search/device_class.h"
#include "support/clock.h"

namespace cultivar {

/// The workers that have one class of device and one fingerprint.
struct DeviceGroup {
  Record<Device> device;
  unsigned measuring = 0;
  unsigned doubted = 0;  ///< Their canary is slow or wrong.
};

/// What a search may know of the workers. The broker implements it.
struct FleetView {
  Seconds lease{};
  /// These three are as of the broker's latest look at its workers.
  std::map<std::string, DeviceGroup> groups;
  std::set<std::string> models;
  bool has_workers = false;

  virtual ~FleetView() = default;

  [[nodiscard]] virtual bool is_leased(const std::string& job) const = 0;
  [[nodiscard]] virtual bool leases_any(const std::string& job_prefix) const = 0;
  /// Whether a device holds such a job, even one that is no longer wanted.
  [[nodiscard]] virtual bool evaluates_any(const std::string& job_prefix) const = 0;
  /// It rises when the workers or this search's leases change, and a few times each second.
  [[nodiscard]] virtual std::size_t version(SearchId search) const = 0;

  /// All the groups that suit the search, as one.
  [[nodiscard]] DeviceGroup devices_for(const Search& search) const {
    DeviceGroup all;
    for (const auto& [name, group] : groups) {
      if (!suits(*group.device, search)) continue;
      all.measuring += group.measuring;
      all.doubted += group.doubted;
    }
    return all;
  }
};

/// How long it takes to hear from every worker that is there.
inline Seconds roll_call(Seconds lease) { return std::min(lease, Seconds{3}); }

}  // namespace cultivar
