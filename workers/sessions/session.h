#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "workers/sessions/job_instruments.h"
#include "workers/sessions/workspace.h"

namespace cultivar {

/// The worker's side of one workspace. It keeps nothing that the search and the folder do not.
class Session {
 public:
  /// What is done to an agent's text before the search stores it.
  using Scrub = std::function<std::string(std::string)>;

  Session(Workspace workspace, const JobInstruments& instruments, Scrub scrub = std::identity{})
      : workspace_{std::move(workspace)}, instruments_{instruments}, scrub_{std::move(scrub)} {}

  /// Takes what is queued to the instruments, and writes all that is known to results/. It does one
  /// build at most. Throws Unavailable if the broker does not answer, and InputError if the search
  /// has closed the job.
  void serve(Seconds time_left = Seconds{INFINITY});

  /// As of that visit.
  [[nodiscard]] SessionReport::Reader standings() const { return *standings_; }
  /// How many in the queue are still without their whole results.
  [[nodiscard]] std::size_t unanswered() const;
  [[nodiscard]] bool has_work() const { return unanswered() > 0; }
  /// Why the agent must be ended for what it has queued, if it must.
  [[nodiscard]] const std::optional<std::string>& flood() const { return flood_; }

  /// `spent` with the agent's notes, and how its session ended.
  [[nodiscard]] Record<Completion> end(const Record<Completion>& spent, std::string ending) const;

 private:
  [[nodiscard]] bool travels() const;
  [[nodiscard]] Record<Kernel> kernel_of(const QueuedKernel& queued) const;
  void serve_build(const QueuedKernel& queued);
  void serve_try(const QueuedKernel& queued);
  /// A try may win the title, or fail its audit, after it has been answered.
  void refresh(const QueuedKernel& queued);
  void put(const QueuedKernel& queued, const Record<TryReport>& report);
  void put(const QueuedKernel& queued, const std::string& text, const std::string& json,
           bool is_complete);
  void refuse(const QueuedKernel& queued, const char* reason);
  void write_status(const std::vector<QueuedKernel>& queue, Seconds time_left) const;

  Workspace workspace_;
  const JobInstruments& instruments_;
  Scrub scrub_;
  Record<SessionReport> standings_;
  std::set<std::string> answered_;                 ///< Those whose results are whole.
  std::map<std::string, std::string> identities_;  ///< Of the tries, by their names.
  std::map<std::string, std::string> summaries_;
  std::vector<std::pair<std::string, std::string>> unwritten_;  ///< Files of results/.
  unsigned refusals_ = 0;                                       ///< Once no try was left.
  std::optional<std::string> flood_;
};

}  // namespace cultivar
