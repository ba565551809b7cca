#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "protocol/judge.capnp.h"
#include "protocol/record.h"
#include "sandbox/python.h"
#include "sandbox/sandbox.h"

namespace cultivar {

/// The NKI in the user's Python, run in sandboxes that have no device. Any thread.
class NkiCompiler {
 public:
  /// Throws PermanentlyUnavailable if that Python has neither dialect.
  NkiCompiler(WorkerSettings::Reader settings, Sandbox sandbox, Limits limits,
              std::vector<fs::path> readable);

  [[nodiscard]] const std::string& versions() const { return versions_; }
  /// The newest that is installed.
  [[nodiscard]] NkiDialect dialect() const { return dialects_.front(); }

  /// Throws InputError or PermanentlyUnavailable if no kernel for this task could be built here.
  void check_can_build(Task::Reader task, Device::Reader device) const;

  /// Simulates and compiles what an NKI build plan has put in `folder`.
  [[nodiscard]] Finished run(const std::vector<std::string>& arguments, const fs::path& folder,
                             Seconds timeout, const std::stop_token& stop) const;

 private:
  Python python_;
  Sandbox sandbox_;
  Limits limits_;
  std::vector<fs::path> readable_;
  std::vector<NkiDialect> dialects_;
  std::string versions_;
};

/// What a build has left in `folder`, given its output file. Empty if any of it is missing.
std::optional<Record<Built>> collect_neffs(Task::Reader task, const fs::path& folder,
                                           std::string_view manifest);

/// What a failed build has to say of the kernel, if it got so far.
std::optional<std::string> nki_complaint(const fs::path& folder);

}  // namespace cultivar
