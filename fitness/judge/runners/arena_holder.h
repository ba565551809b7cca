#pragma once

#include <optional>

#include "fitness/judge/runners/runner.h"

namespace cultivar {

/// The arena in which one side's calls take place. It lasts, unless the device has room for one
/// arena only: then it is made for each call.
class ArenaHolder {
 public:
  ArenaHolder(Accelerator& accelerator, std::uint64_t most_bytes, bool lasts)
      : accelerator_{accelerator}, lasts_{lasts} {
    if (lasts) arena_ = accelerator.share(most_bytes);
  }

  /// What each runner starts with. Null if it does not last.
  [[nodiscard]] const Arena* lasting() const { return lasts_ ? &arena_.value() : nullptr; }

  /// At least so many bytes, which the runner has too.
  std::byte* open(Runner& runner, std::uint64_t bytes) {
    close(runner);
    if (!lasts_) runner.attach(&arena_.emplace(accelerator_.share(bytes)));
    return arena_.value().memory.get();
  }

  void close(Runner& runner) {
    if (lasts_ || !arena_) return;
    runner.attach(nullptr);
    arena_.reset();
  }

 private:
  Accelerator& accelerator_;
  bool lasts_;
  std::optional<Arena> arena_;
};

}  // namespace cultivar
