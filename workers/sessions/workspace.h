#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/session.capnp.h"
#include "support/files.h"

namespace cultivar {

/// A kernel that an agent has sent to an instrument.
struct QueuedKernel {
  std::string name;  ///< Its file's, less the suffix. Its results have the same.
  Instrument instrument;
  Language language;
};

/// The folder that an agent works in. Its commands and its worker talk only through files, and
/// never write the same one, so a copy in either direction loses nothing. The worker trusts
/// nothing that it reads here, and follows no link.
///
///     TASK.md, parents/, skills/, session.bin    from the worker
///     NOTES.md                                   from the agent
///     queue/NAME.cu, NAME.idea, finished         from the commands
///     results/NAME.md, NAME.json, STATUS.*       from the worker
class Workspace {
 public:
  static constexpr std::size_t kMostQueued = 1000;
  static constexpr std::size_t kMostSourceBytes = std::size_t{1} << 20;

  explicit Workspace(const fs::path& root) : Workspace{root, root / "queue", root / "results"} {}
  /// Those two folders lie outside it, so that a running agent cannot put links in their place.
  Workspace(fs::path root, fs::path queue, fs::path results)
      : root_{std::move(root)}, queue_{std::move(queue)}, results_{std::move(results)} {}

  /// The one that holds this folder. Throws InputError.
  static Workspace around(const fs::path& folder);

  [[nodiscard]] const fs::path& root() const { return root_; }
  /// Whether it has been furnished.
  [[nodiscard]] bool exists() const;

  /// Writes what an agent starts from, or whatever of that is missing. No agent may be at work.
  void furnish(Task::Reader task, ProposeJob::Reader job, const std::string& brief) const;
  /// Throws InputError.
  [[nodiscard]] Record<WorkspaceManifest> manifest() const;

  /// Adds it, unless the queue has the same already. An idea replaces the earlier one.
  [[nodiscard]] QueuedKernel enqueue(Instrument instrument, Language language,
                                     const std::string& source, const std::string& idea) const;
  /// Oldest first. It has one more than `kMostQueued` if the queue has any more.
  [[nodiscard]] std::vector<QueuedKernel> queued() const;
  /// These three throw InputError for a file that is too large, or no text.
  [[nodiscard]] std::string source(const QueuedKernel& kernel) const;
  [[nodiscard]] std::string idea(const QueuedKernel& kernel) const;
  [[nodiscard]] std::string notes() const;

  /// By the file's name in results/. One that would not change is not written.
  void put_result(const std::string& file, const std::string& content) const;
  [[nodiscard]] std::optional<std::string> result(const std::string& file) const;

  /// `usd` is what the agent has cost, or NaN.
  void finish(double usd) const;
  /// That cost, once it has finished.
  [[nodiscard]] std::optional<double> finished() const;

 private:
  fs::path root_;
  fs::path queue_;
  fs::path results_;
};

}  // namespace cultivar
