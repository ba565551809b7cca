#pragma once

#include <optional>
#include <string>

#include "broker/sweep.h"

namespace cultivar {

/// Decides what to ask a model next: which island, operator and parents.
class Breeder {
 public:
  struct Order {
    unsigned island;
    const Attempt* repairs = nullptr;
  };

  Breeder(Journal& journal, Genomes& genomes, Sweep& sweep)
      : journal_{journal}, search_{journal.search()}, genomes_{genomes}, sweep_{sweep} {}

  /// Whether the attempt has failed in a way that another try may mend, and has tries left.
  [[nodiscard]] bool needs_repair(const Attempt& attempt) const;

  /// A repair that is due, or else an island that is ready for a new attempt.
  std::optional<Order> next_order();

  /// A family that could be a parent, and holds new attempts up until its best has a profile. Or
  /// null.
  const Family* unprofiled();

  /// Chooses the parents, as of now.
  Record<ProposeJob> write_job(const Order& order, const std::string& model);

 private:
  [[nodiscard]] bool is_ready(unsigned island) const;
  std::vector<const Family*> tuned_families();
  void plan_repair(ProposeJob::Builder job, const Attempt& attempt);
  void plan_attempt(ProposeJob::Builder job, unsigned island);
  void set_parents(ProposeJob::Builder job, const std::vector<VariantId>& parents);

  Journal& journal_;
  const Search& search_;
  Genomes& genomes_;
  Sweep& sweep_;
};

/// The incumbent's latency on each workload. Empty if there is none.
std::vector<double> latencies_to_beat(const Search& search);

}  // namespace cultivar
