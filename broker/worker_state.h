#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/worker_health.h"
#include "population/search.h"
#include "protocol/report.capnp.h"
#include "support/clock.h"

namespace cultivar {

/// What the broker knows of one worker.
struct WorkerState {
  Record<Offer> offer;
  std::string device;  ///< Equal for those whose times can be compared.
  std::vector<std::string> models;
  Instant heard;
  WorkerHealth canary;
  std::set<std::string> jobs;
  unsigned evaluating = 0;
  unsigned proposing = 0;
  unsigned suspects = 0;
  /// Until when it gets no propose job, or no evaluate job, of a search that it has failed.
  std::map<std::pair<SearchId, bool>, Instant> unfit_for;

  [[nodiscard]] bool measures() const {
    return offer->getEvaluateSlots() > 0 && !offer->getDraining() && !canary.is_doubted();
  }
  [[nodiscard]] WorkerReport::Health health() const {
    using Health = WorkerReport::Health;
    if (canary.is_doubted()) return canary.is_benched() ? Health::BENCHED : Health::DOUBTED;
    return offer->getDraining() ? Health::DRAINING : Health::SERVING;
  }
  [[nodiscard]] bool is_unfit(SearchId search, bool proposes) const {
    return unfit_for.contains({search, proposes});
  }
  [[nodiscard]] bool can_evaluate() const {
    return evaluating < offer->getEvaluateSlots() && measures();
  }
  [[nodiscard]] bool can_propose() const {
    return proposing < offer->getProposeSlots() && !offer->getDraining();
  }
};

}  // namespace cultivar
