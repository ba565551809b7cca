#pragma once

#include <string>

#include "search/breeding/islands.h"
#include "search/work.h"

namespace cultivar {

/// Whether the attempt has failed in a way that another try may mend, and has tries left.
bool needs_repair(const Search& search, const Attempt& attempt);

/// Writes a request for a model: its operator, its parents and all that its prompt will show.
class AttemptPlanner {
 public:
  AttemptPlanner(Journal& journal, VariantSources& sources, Islands& islands)
      : journal_{journal}, search_{journal.search()}, sources_{sources}, islands_{islands} {}

  /// Chooses the parents, as of now.
  Record<ProposeJob> write_job(const ModelWork& work, const std::string& model);

 private:
  void plan_repair(ProposeJob::Builder job, const Attempt& attempt);
  void plan_attempt(ProposeJob::Builder job);
  void plan_exercise(ProposeJob::Builder job, const Exercise& exercise);
  void plan_fresh_start(ProposeJob::Builder job) const;
  void set_parents(ProposeJob::Builder job, const std::vector<VariantId>& parents);

  Journal& journal_;
  const Search& search_;
  VariantSources& sources_;
  Islands& islands_;
};

}  // namespace cultivar
