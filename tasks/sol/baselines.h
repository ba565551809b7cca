#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/field.h"

namespace cultivar {

/// The leaderboard's baseline and speed-of-light times, which no problem's own files hold.
class SolBaselines {
 public:
  SolBaselines() = default;
  /// A JSON file of one problem or a list of them, or a folder of such files. Throws InputError.
  explicit SolBaselines(const fs::path& path);

  /// The mean SOL score over the workloads. With no `latencies_us` there is no correct kernel,
  /// which scores zero. Empty if the task is not listed. Throws InputError if a workload of it is
  /// not.
  [[nodiscard]] std::optional<double> score(Task::Reader task,
                                            const std::vector<double>& latencies_us) const;

 private:
  void add(const fs::path& file);

  std::map<std::string, Field> problems_;
};

/// Why a score from times on this class of device only estimates the leaderboard's, and what would
/// bring it closer.
std::string sol_score_caveat(std::string_view device_class);

}  // namespace cultivar
