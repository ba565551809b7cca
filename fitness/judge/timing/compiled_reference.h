#pragma once

#include <string>
#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// The mode in which torch.compile is a baseline for this task. Empty if it is none.
std::string compile_mode(Task::Reader task, JudgeSettings::Reader settings, Target target);

/// The reference under torch.compile. Where memory allows, several runners each compile it for some
/// of the workloads, in the background. It may outlive the context that it was made from.
class CompiledReference {
 public:
  /// `cache` is a folder that only this reference's runners write to.
  CompiledReference(TaskContext& context, const fs::path& cache);
  CompiledReference(const CompiledReference&) = delete;
  CompiledReference& operator=(const CompiledReference&) = delete;
  ~CompiledReference();

  /// Whether nothing is left to do in the background.
  bool is_ready();
  Oracle& oracle_for(const Layout& layout) { return oracles_.at(owners_.at(layout.index())); }

 private:
  std::vector<Oracle> oracles_;
  std::vector<std::size_t> owners_;  ///< For each workload, its oracle.
};

}  // namespace cultivar
