#pragma once

#include <memory>

#include "fitness/judge/contest.h"
#include "fitness/judge/context_cache.h"

namespace cultivar {

/// Judges kernels on one device, for any task.
class Judge {
 public:
  Judge(std::unique_ptr<Accelerator> accelerator, Sandbox sandbox, Record<WorkerSettings> settings);

  /// Its device, that device's peers, and what a sandbox needs in order to reach it.
  void introduce(FromJudge::Opened::Builder opened) const;

  /// Empty if the order should be given again later, since torch.compile is at work.
  /// Throws InputError for a task at fault, and Unavailable when our own machinery is.
  std::optional<Record<Evaluation>> judge(ToJudge::Judge::Reader order,
                                          const InterimListener& listener);

 private:
  struct Compilation {
    Record<Task> task;
    Record<JudgeSettings> settings;
    std::unique_ptr<CompiledReference> reference;
  };

  void open(ToJudge::Judge::Reader order);
  /// Starts on the order's baseline unless another is being compiled. Says whether it is ready.
  bool compile(ToJudge::Judge::Reader order);

  std::unique_ptr<Accelerator> accelerator_;
  Target target_;
  Sandbox sandbox_;
  Record<WorkerSettings> settings_;
  /// These two date from the first order, which says what runners need.
  std::optional<Launcher> launcher_;
  std::optional<ContextCache> contexts_;
  Compilation compilation_;
};

}  // namespace cultivar
