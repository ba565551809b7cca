#pragma once

#include <list>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// What a path in an order holds. Empty if the path is.
std::optional<Record<Built>> built_at(capnp::Text::Reader path);

/// Keeps the contexts of as many recent tasks as fit in half of the device's memory.
class ContextCache {
 public:
  /// `allowed_bytes` is how much of that memory the judge may use. Zero stands for all.
  ContextCache(Accelerator& accelerator, Launcher& launcher, std::uint64_t allowed_bytes);

  /// The order's, with room to work in. It lasts until the next call.
  /// Throws InputError if the task fails its survey.
  TaskContext& context_for(ToJudge::Judge::Reader order);
  /// Whether that would take all other contexts away.
  [[nodiscard]] bool is_cramped(Task::Reader task) const;

  void end_trial_runners();

 private:
  /// Each puts the order's context first. `add` closes any others that are in its way.
  void add(ToJudge::Judge::Reader order);
  void open(ToJudge::Judge::Reader order);
  /// Takes memory from all but the first `spared` contexts, the least recently used first.
  void make_room(std::size_t spared, std::uint64_t free_bytes);
  [[nodiscard]] std::uint64_t room() const;

  Accelerator& accelerator_;
  Launcher& launcher_;
  std::uint64_t allowed_bytes_;
  std::uint64_t most_idle_bytes_;
  std::list<TaskContext> contexts_;  ///< Most recently used first.
};

}  // namespace cultivar
