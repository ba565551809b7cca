#include "search/placement.h"

#include <set>

#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A search moves to a fingerprint that has so many times the devices of its own.
constexpr unsigned kOutnumbering = 3;
/// Devices that have served it may only have been pre-empted, and get so many leases to come back.
constexpr double kLeasesOfPatience = 4;

}  // namespace

void Placement::pass_time(Seconds elapsed) {
  const DeviceGroup devices = fleet_.devices_for(search_);
  unserved_ = devices.measuring > 0 ? Seconds{0} : unserved_ + elapsed;
  if (devices.measuring + devices.doubted > 0 || !search_.seats.empty())
    journal_.pass_time(elapsed);
}

bool Placement::is_unreached() const {
  return search_.seats.empty() && !fleet_.leases_any(journal_.job_id(""));
}

std::string Placement::lack_of_device() const {
  if (unserved_ < roll_call(fleet_.lease)) return "";
  const std::string kind =
      search_.device_class.empty() ? name_of(search_.target) : search_.device_class;
  if (fleet_.devices_for(search_).doubted > 0)
    return fmt::format("every {} worker is failing its canary; see `cultivar status --workers`",
                       kind);
  std::set<std::string> classes;
  for (const auto& [name, group] : fleet_.groups)
    classes.insert(str(group.device->getDeviceClass()));
  const std::string offered = join({classes.begin(), classes.end()}, ", ");
  return fmt::format("no worker offers {}{}; start one with `cultivar worker`", kind,
                     offered.empty() ? "" : " to suit it (the fleet has " + offered + ")");
}

std::optional<std::string> Placement::follow_fleet(Instant now) {
  if (!search_.is_active() || search_.seats.empty()) return std::nullopt;
  const DeviceGroup* larger = nullptr;
  const DeviceGroup own = fleet_.devices_for(search_);
  was_served_ |= own.measuring > 0;
  unsigned to_beat = kOutnumbering * (own.measuring + own.doubted);
  for (const auto& [name, group] : fleet_.groups) {
    if (group.measuring <= to_beat || !is_of_class(*group.device, search_)) continue;
    larger = &group;
    to_beat = group.measuring;
  }
  if (larger == nullptr) {
    outnumbered_since_.reset();
    return std::nullopt;
  }
  if (!outnumbered_since_) outnumbered_since_ = now;
  const Seconds patience = was_served_ ? kLeasesOfPatience * fleet_.lease : roll_call(fleet_.lease);
  if (now - *outnumbered_since_ < patience) return std::nullopt;

  journal_.record([&](Entry::Builder entry) { entry.setSeated(*larger->device); });
  outnumbered_since_.reset();
  unserved_ = {};
  return fmt::format("{}: its workers now have {}, so its best kernels are judged again",
                     search_.task->getName(), larger->device->getFingerprint());
}

Seconds Placement::since_first_offer(Instant now) {
  if (!first_offered_) first_offered_ = now;
  return now - *first_offered_;
}

}  // namespace cultivar
