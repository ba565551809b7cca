#include <fnmatch.h>

#include "app/host.h"
#include "app/submissions.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/reports.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/repository/repository.h"

namespace cultivar {
namespace {

Target target_for(const Options& options, const LoadedTask& loaded, Kernel::Reader kernel) {
  for (const auto target :
       {options.search.target, target_needed_by(kernel),
        options.architecture.empty() ? std::nullopt : std::optional{Target::CUDA}}) {
    if (target) return *target;
  }
  const std::optional<Target> implied = implied_target(loaded);
  return implied ? *implied : host_target();
}

/// The one that --arch describes, or else the one that is here.
Record<Device> device_to_build_for(const Options& options, Target target,
                                   WorkerSettings::Reader settings) {
  if (options.architecture.empty()) {
    if (target == Target::CUDA && host_target() != target)
      throw InputError{"there is no GPU here to build for; name one, such as --arch sm_90a"};
    return JudgeProcess{{target}, false, settings}.device();
  }
  if (target != Target::CUDA)
    throw InputError{"this kernel is for the {} target; leave out --arch", name_of(target)};
  if (fnmatch("sm_@([5-9]|1[0-9])[0-9]?([af])", options.architecture.c_str(), FNM_EXTMATCH) != 0) {
    throw InputError{"--arch {} is not a GPU's; name one such as sm_90a or sm_100a",
                     options.architecture};
  }
  return Record<Device>::build([&](Device::Builder device) {
    device.setTarget(target);
    device.setArchitecture(options.architecture);
  });
}

/// The compiler knows every kernel's file by one name. An editor needs the user's.
template <typename Report>
ExitCode print_verdict(const Options& options, Kernel::Reader kernel,
                       const Record<Report>& report) {
  std::string reason = str(report->getReason());
  if (report->getVerdict() == Verdict::COMPILE_ERROR && fs::is_regular_file(options.path) &&
      read_text(options.path) == source_of(kernel)) {
    const std::string built = relative_path_of(kernel.getFiles()[0]);
    reason = replace_all("\n" + reason, "\n" + built, "\n" + options.path).substr(1);
  }
  print(options, report.with([&](typename Report::Builder named) { named.setReason(reason); }));
  return report->getVerdict() == Verdict::PASS ? kDone : kKernelFailed;
}

ExitCode build_only(const Options& options, Task::Reader task, Kernel::Reader kernel,
                    Target target) {
  const Record<Settings> settings = settings_of(options.host);
  const Record<Device> device = device_to_build_for(options, target, settings->getWorker());
  Builder builder{device, sandbox_of(options.host), Record<WorkerSettings>{settings->getWorker()}};
  const Record<BuildReport> report = builder.inspect(
      task, kernel, false, Seconds{settings->getJudge().getBuildTimeoutSeconds()}, {});
  return print_verdict(options, kernel, report);
}

ExitCode verify_only(const Options& options, const LoadedTask& loaded, const Record<Kernel>& kernel,
                     Target target) {
  const ExportFormat& format = export_format(*loaded.task);
  if (format.verify == nullptr)
    throw InputError{"the format {} has no harness; leave out --verify-only", format.name};
  const fs::path checkout = checkout_at(options.exporting.harness);
  const auto evaluator = open_evaluator(options.host, {target});
  const Winner winner{.task = loaded.task,
                      .kernel = kernel,
                      .device = evaluator->device(),
                      .originals = loaded.originals};
  const Artefact artefact = format.write(winner);
  const TempDir folder;
  write_files(folder.path(), artefact);
  const Record<Verification> verification =
      format.verify(winner, folder.path() / artefact.main, checkout, harness_host(*evaluator));
  print(options, report_harness(*verification));
  return verification->getPassed() ? kDone : kKernelFailed;
}

/// A repository's working files are its task's reference, so they cannot be checked against that.
void compare_with_last_commit(LoadedTask& loaded, Kernel::Reader kernel) {
  const auto is_reference = [&] {
    return source_of(kernel) == source_of(loaded.task->getReference());
  };
  if (!loaded.task->hasRepository() || !is_reference()) return;
  loaded.task = at_last_commit(str(loaded.originals->getRoot()), loaded.task);
  note("{}", is_reference() ? "warning: no commit has another text of these files, so they are "
                              "compared with themselves; commit the right ones before you edit"
                            : "the reference is the last commit's text of these files");
}

}  // namespace

ExitCode command::check(const Options& options) {
  LoadedTask loaded = load_aloud(options.host, options.task);
  const Record<Kernel> kernel = load_start_aloud(options.path, *loaded.task).kernel;
  compare_with_last_commit(loaded, *kernel);
  const Target target = target_for(options, loaded, *kernel);
  check_language(options.path, *kernel, *loaded.task, target);
  try {
    const KnobSpace readable{std::string{source_of(*kernel)}};
  } catch (const InputError& error) {
    note("warning: a search would refuse {}: {}", options.path, error.what());
  }
  if (options.build_only) return build_only(options, *loaded.task, *kernel, target);
  if (options.exporting.verify) return verify_only(options, loaded, kernel, target);

  const auto job = audit_job(*kernel, settings_of(options.host)->getJudge())
                       .with([](EvaluateJob::Builder audit) { audit.setWithCompiled(true); });
  const JobObserver observer{[](std::string_view stage) { note("{}", stage); },
                             [&](Evaluation::Reader interim) {
                               const std::string line = interim_text(interim);
                               options.json ? log_line(line) : print(line + "\n");
                             }};
  const auto evaluator = open_evaluator(options.host, {target});
  const auto evaluation =
      evaluator->evaluate(*loaded.task, *job, {}, pieces_from(loaded), &observer);
  const Record<CheckReport> report =
      report_check(*loaded.task, *evaluation, view(job->getSettings().getRules()));
  return print_verdict(options, *kernel, report);
}

}  // namespace cultivar
