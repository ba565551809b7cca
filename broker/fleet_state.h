#pragma once

#include <string>

#include "broker/worker_registry.h"
#include "search/fleet_view.h"

namespace cultivar {

/// The workers and their leases, and the summary of them that searches see.
class FleetState final : public FleetView {
 public:
  explicit FleetState(Seconds lease_time) : registry{lease_time, leases} { lease = lease_time; }

  [[nodiscard]] bool is_leased(const std::string& job) const override {
    return leases.all().contains(job);
  }
  [[nodiscard]] bool leases_any(const std::string& job_prefix) const override;
  [[nodiscard]] bool evaluates_any(const std::string& job_prefix) const override;
  [[nodiscard]] std::size_t version(SearchId search) const override {
    return version_ + leases.version(search);
  }

  /// Brings the groups and the models up to date, and says whether the workers have changed.
  bool refresh();
  /// Time has passed, which may make work due in any search.
  void tick() { ++version_; }
  /// At the next change among the workers, searches see them all leave at once.
  void close() { is_closed_ = true; }

  void describe(Fleet::Builder fleet) const;

  LeaseTable leases;
  WorkerRegistry registry;

 private:
  std::size_t version_ = 0;
  bool is_closed_ = false;
};

}  // namespace cultivar
