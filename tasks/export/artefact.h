#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/evaluate.capnp.h"
#include "protocol/export.capnp.h"
#include "protocol/profile.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/process.h"
#include "tasks/export/ticket.h"
#include "tasks/kernel/python_text.h"

namespace cultivar {

/// A kernel that is to leave, and what its new form may depend on.
struct Winner {
  Record<Task> task;
  Record<Kernel> kernel;
  Record<Device> device;
  Record<Originals> originals;
  Record<Survey> survey;
  std::string start_name;  ///< Of the user's kernel that it comes from, or else must beat.
  Record<Kernel> start;
  std::string gpu;  ///< As the user named it for the leaderboard. Empty for `device`.
  /// Of the largest call that it was tested on, past which an index may overflow. 0 for no limit.
  std::uint64_t most_bytes = 0;
};

struct Artefact {
  std::string main;  ///< The one to hand on, among `files`.
  TextFiles files;
  std::string caveat;  ///< What its user must know, if anything.
};

/// Runs Python with the device, in a sandbox. The command's arguments follow the interpreter, and
/// it imports from `libraries` first.
using HostPython = std::function<Finished(Command guest, const std::vector<fs::path>& libraries)>;

struct SubmitOptions {
  Seconds patience{};    ///< For the result.
  bool publish = false;  ///< Where a leaderboard also takes private submissions.
};

struct ExportFormat {
  std::string_view name;
  std::optional<Benchmark> benchmark;  ///< The only one whose tasks it takes.

  /// These two throw InputError where the winner cannot take this form.
  Artefact (*write)(const Winner& winner);
  /// The written files, as a kernel to judge once more.
  Record<Kernel> (*read_back)(const Winner& winner, const fs::path& main);

  /// Null where there is no harness. `checkout` is empty for one that is installed.
  /// Throws Unavailable if the harness gives no verdict.
  Record<Verification> (*verify)(const Winner& winner, const fs::path& main,
                                 const fs::path& checkout, const HostPython& host) = nullptr;
  /// Null where there is no service. It sends nothing that the ticket says has been sent.
  Record<Submitted> (*submit)(const Winner& winner, const fs::path& main, const Ticket& ticket,
                              const SubmitOptions& options) = nullptr;
};

std::vector<std::string> export_format_names();
/// Throws InputError.
const ExportFormat& export_format(std::string_view name);
/// That of the task's own benchmark, or `source` if that has none. A repository's is `patch`.
const ExportFormat& export_format(Task::Reader task);

/// The winner, with other code for the same task in its kernel's place.
Winner with_kernel(Winner winner, Kernel::Reader kernel);

/// The kernel's files and the task's headers.
TextFiles files_of(const Winner& winner);

/// What a compiler needs for a native kernel, besides the architecture.
struct NativeBuild {
  std::vector<std::string> sources;  ///< The first defines `run`.
  std::vector<std::string> flags;
  std::vector<std::string> link_flags;
};
NativeBuild native_build(const Winner& winner);

/// 90 for sm_90a. Empty unless the winner is for a GPU.
std::optional<int> compute_capability(const Winner& winner);

/// "H100", as leaderboards name the winner's GPU.
std::string gpu_of(const Winner& winner);

void write_files(const fs::path& folder, const Artefact& artefact);

/// Puts the problem's own files and the artefact in a folder.
void lay_out(const Winner& winner, const fs::path& main, const fs::path& folder);

/// Throws Unavailable, with the end of what a harness printed.
[[noreturn]] void fail_for_no_verdict(std::string_view harness, const Finished& run,
                                      std::string_view remedy);

}  // namespace cultivar
