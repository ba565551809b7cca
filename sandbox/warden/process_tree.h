#pragma once

#include <sys/types.h>

#include <vector>

#include "support/descriptor.h"

namespace cultivar {

/// Finds this process's descendants. It goes on working after this process has joined a sandbox.
class ProcessTree {
 public:
  struct Family {
    std::vector<pid_t> processes;
    int threads = 0;
  };

  ProcessTree();

  /// Empty where /proc is missing, or shows another namespace's processes.
  [[nodiscard]] Family descendants() const;

  /// Whether they have more than `most` threads between them. It is cheap to ask often, since they
  /// are counted only once the whole host has gained enough threads for that.
  bool exceeds(int most);

 private:
  Descriptor processes_;
  int counted_ = 0;
  int fewest_on_host_;  ///< Since that count.
};

}  // namespace cultivar
