#pragma once

#include <optional>
#include <string>

#include "broker/sweep.h"
#include "broker/syllabus.h"

namespace cultivar {

/// Decides what to ask a model next: which island, operator and parents.
class Breeder {
 public:
  struct Order {
    unsigned island;
    const Attempt* repairs = nullptr;
    std::optional<Exercise> exercise;
  };

  Breeder(Journal& journal, Genomes& genomes, Sweep& sweep);

  /// Whether the attempt has failed in a way that another try may mend, and has tries left.
  [[nodiscard]] bool needs_repair(const Attempt& attempt) const;

  /// A repair that is due, or else an island that is ready for a new attempt.
  std::optional<Order> next_order();

  /// Whether a model that can only infill could take it.
  bool can_infill(const Order& order);

  /// A family that holds an island up until its best has a profile, or null. A profile takes as
  /// long as many screens, and a family's best keeps changing, so none is made ahead of need.
  const Family* unprofiled();

  /// Chooses the parents, as of now.
  Record<ProposeJob> write_job(const Order& order, const std::string& model);

 private:
  bool is_ready(unsigned island);
  /// Whether it may have one more attempt under way.
  [[nodiscard]] bool has_free_place(unsigned island) const;
  /// The family in focus; or the line of a sheltered draft; or the island's own and the starts.
  [[nodiscard]] bool is_stock(const Family& family, unsigned number) const;
  std::vector<const Family*> stock_of(unsigned number, bool with_holes = false);
  std::vector<const Family*> tuned_families();
  void plan_repair(ProposeJob::Builder job, const Attempt& attempt);
  void plan_attempt(ProposeJob::Builder job);
  void plan_exercise(ProposeJob::Builder job, const Exercise& exercise);
  void plan_fresh_start(ProposeJob::Builder job) const;
  void set_parents(ProposeJob::Builder job, const std::vector<VariantId>& parents);

  Journal& journal_;
  const Search& search_;
  Genomes& genomes_;
  Sweep& sweep_;
  Shortlist unprofiled_;
};

/// The incumbent's latency on each workload. Empty if there is none.
std::vector<double> latencies_to_beat(const Search& search);

}  // namespace cultivar
