#pragma once

#include <map>
#include <set>
#include <string>

#include "broker/worker_registry.h"
#include "search/fleet_view.h"

namespace cultivar {

/// The workers and their leases, and the summary of them that searches see.
class FleetState final : public FleetView {
 public:
  explicit FleetState(Seconds lease_time) : registry{lease_time, leases} {}

  [[nodiscard]] bool is_leased(const std::string& job) const override {
    return leases.all().contains(job);
  }
  [[nodiscard]] bool leases_any(const std::string& job_prefix) const override;
  [[nodiscard]] const std::map<std::string, DeviceGroup>& groups() const override {
    return groups_;
  }
  [[nodiscard]] bool has_workers() const override { return !registry.workers().empty(); }
  [[nodiscard]] bool offers(const std::string& model) const override {
    return models_.contains(model);
  }
  [[nodiscard]] Seconds lease() const override { return registry.lease(); }
  [[nodiscard]] std::size_t version(SearchId search) const override {
    return version_ + leases.version(search);
  }

  /// Brings the groups and the models up to date, and says whether the workers have changed.
  bool refresh();
  /// Time has passed, which may make work due in any search.
  void tick() { ++version_; }

  [[nodiscard]] Record<Fleet> describe(bool with_members) const;

  LeaseTable leases;
  WorkerRegistry registry;

 private:
  std::map<std::string, DeviceGroup> groups_;
  std::set<std::string> models_;
  std::size_t version_ = 0;
};

}  // namespace cultivar
