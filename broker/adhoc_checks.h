#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "protocol/wire.capnp.h"
#include "search/fleet_view.h"

namespace cultivar {

/// Kernels that clients have asked to have judged. None is stored, or joins a population.
class AdhocChecks {
 public:
  /// `ticket` tells it from every other. Throws InputError.
  void add(const std::string& client, const Search& search, AdhocCheck::Reader check,
           std::uint64_t ticket);

  /// One that no worker holds, for a search that is `wanted`.
  [[nodiscard]] std::optional<Record<Job>> next(const std::function<bool(SearchId)>& wanted,
                                                const FleetView& fleet) const;

  /// Forgets those of the search, and returns their clients.
  std::vector<std::string> cancel(SearchId search);

  /// Forgets the check and returns its client. Empty if the job is not one of these.
  std::optional<std::string> finish(const std::string& job);

 private:
  struct Waiting {
    std::string client;
    Record<Job> job;
  };

  std::map<std::string, Waiting> waiting_;
};

}  // namespace cultivar
