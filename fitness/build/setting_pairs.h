#pragma once

#include <future>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"

namespace cultivar {

/// Whether it is CUDA, and so short that its build goes mostly on headers. A pair of long ones
/// takes as long as the two alone, and hides machine code that is known.
bool gains_by_pairing(Kernel::Reader kernel);

/// One kernel that runs `first` or `second`, as the variable `kSettingName` is 0 or 1.
Record<Kernel> pair_of(Task::Reader task, Kernel::Reader first, Kernel::Reader second);

/// Pairs off the knob settings that are waiting for a core. nvcc spends most of a small kernel's
/// build on headers, which a pair reads once. Any thread.
class SettingPairs {
 public:
  struct Setting {
    std::string family;
    Record<Kernel> kernel;
    std::promise<fs::path> built;  ///< By its partner. Empty if the pair does not compile.
  };

  void add(const std::shared_ptr<Setting>& waiting);

  /// For a setting that has a core now: the oldest that can be built with it, which stops waiting.
  /// That is null if there is none, and `own` itself if another has already taken it.
  std::shared_ptr<Setting> partner_for(const std::shared_ptr<Setting>& own);

  /// A family whose pairs mostly fail gets no more.
  void note_outcome(const std::string& family, bool has_compiled);

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<Setting>> waiting_;
  std::map<std::string, int> failures_;  ///< By family, less the successes since.
};

}  // namespace cultivar
