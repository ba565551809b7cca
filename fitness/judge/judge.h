#pragma once

#include <list>
#include <memory>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// Judges kernels on one device, for any task. It keeps the contexts of the last few tasks.
class Judge {
 public:
  Judge(std::unique_ptr<Accelerator> accelerator, Sandbox sandbox, Record<WorkerSettings> settings);

  /// Its device, that device's peers, and what a sandbox needs in order to reach it.
  void introduce(FromJudge::Opened::Builder opened) const;

  /// Throws InputError for a task at fault, and Unavailable when our own machinery is.
  Record<Evaluation> judge(ToJudge::Judge::Reader order);

 private:
  TaskContext& context_for(ToJudge::Judge::Reader order);
  [[nodiscard]] std::uint64_t room() const;

  std::unique_ptr<Accelerator> accelerator_;
  Sandbox sandbox_;
  Record<WorkerSettings> settings_;
  std::optional<Launcher> launcher_;  ///< From the first order, which says what runners need.
  std::list<TaskContext> contexts_;   ///< Most recently used first.
};

}  // namespace cultivar
