#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/requests.h"
#include "protocol/wire.capnp.h"
#include "tasks/load.h"

/// From a user's tasks and kernels to what a broker is given.
namespace cultivar {

/// Loads a task that is to be judged, and tells the user of its warnings.
LoadedTask load_aloud(const HostSetup& host, const std::string& path);
/// Loads a kernel or a solution, and warns if its leaderboard would refuse it.
StartingKernel load_start_aloud(const std::string& path, Task::Reader task);

/// A submission of the task with the models and settings that are asked for.
Record<Submission> submission_of(const SearchRequest& request, const HostSetup& host,
                                 const LoadedTask& loaded, Target target);

struct Submissions {
  std::vector<Record<Submission>> list;
  std::vector<InputChunks> pieces;
  Record<Library> library;  ///< It joins each only as that is sent, since it may be large.
  unsigned unread = 0;      ///< Tasks in the folders that were left out.
  std::vector<std::string> unreached;  ///< The files of those that there was no time to read.

  /// Gives a broker the tasks' stored inputs, which it must have first.
  void send_pieces(const std::function<void(std::string_view piece)>& keep) const;
};

/// One for each task that TASK names. `fallback` gives the target where neither the request nor the
/// task's files do. Problems whose Python has not been run by `deadline` are left out.
Submissions submissions_of(const SearchRequest& request, const HostSetup& host,
                           Target (*fallback)(), std::optional<Instant> deadline = {});

}  // namespace cultivar
