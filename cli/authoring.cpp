#include "cli/commands.h"
#include "cli/config.h"
#include "cli/wiring.h"
#include "mutators/knobs.h"
#include "results/reports.h"
#include "support/log.h"
#include "tasks/language.h"
#include "tasks/scaffold.h"

namespace cultivar {

ExitCode command::check(const Options& options) {
  const LoadedTask loaded = load_aloud(options.task);
  const Record<Kernel> kernel = load_kernel(options.path);
  const std::optional<Target> native = facts_of(kernel->getLanguage()).target;
  if (!native) {
    throw InputError{"{} is Python, and only native kernels can be judged; pass a .cpp or .cu file",
                     options.path};
  }
  try {
    const KnobSpace readable{std::string{source_of(*kernel)}};
  } catch (const InputError& error) {
    note("warning: a search would refuse {}: {}", options.path, error.what());
  }
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder check) {
    check.setPurpose(Purpose::BASELINE);
    check.setSettings(settings_of(options)->getJudge());
    auto contenders = check.initContenders(2);
    contenders[0].setVariant(1);
    contenders[0].setKernel(*kernel);
  });
  const auto evaluation =
      open_evaluator(options, target_of(options).value_or(*native))->evaluate(*loaded.task, *job);
  const Record<CheckReport> report = report_check(*loaded.task, *evaluation);
  print(options, report);
  return report->getVerdict() == Verdict::PASS ? kDone : kKernelFailed;
}

ExitCode command::task(const Options& options) {
  const LoadedTask loaded = load_task(options.task);
  std::optional<Target> target = target_of(options);
  if (!target) target = implied_target(loaded);
  print(options, report_task(loaded, target ? *target : best_target()));
  return kDone;
}

ExitCode command::init(const Options& options) {
  const std::optional<Target> target = target_of(options);
  for (const fs::path& file : write_new_task(options.path, target ? *target : best_target())) {
    print(file.string() + "\n");
  }
  note("edit these, then try: cultivar run {} --time 1m", options.path);
  return kDone;
}

}  // namespace cultivar
