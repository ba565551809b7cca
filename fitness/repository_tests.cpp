#include "fitness/repository_tests.h"

#include "fitness/trial.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/tree.h"

namespace cultivar {
namespace {

/// A build says most at its start, and a test at its end.
std::string excerpt_of(std::string_view output) {
  constexpr std::size_t kStart = 1500;
  constexpr std::size_t kEnd = 3000;
  if (output.size() <= kStart + kEnd) return printable(output);
  const std::string_view end = output.substr(output.size() - kEnd);
  return printable(clip(output, kStart) + "\n" + std::string{end.substr(end.find('\n') + 1)});
}

std::string failure_of(const Finished& run, Task::Reader task, Seconds timeout) {
  return fmt::format(
      "`{}` {}. It printed:\n{}", one_line(view(task.getRepository().getTest()), 300),
      run.exit ? run.exit->describe() : "was still running after " + format_duration(timeout),
      trim(run.output).empty() ? "nothing" : excerpt_of(trim(run.output)));
}

}  // namespace

Record<Evaluation> held_to_tests(Task::Reader task, EvaluateJob::Reader job,
                                 const Record<Evaluation>& found, const TestRunner& run_tests) {
  if (!task.hasRepository() || found->getMeasurements().size() == 0) return found;
  const Measurement::Reader first = found->getMeasurements()[0];
  const bool is_reference = !job.getContenders()[0].hasKernel();
  // A model should hear of a failure at once. Its knobs' settings can wait for a title.
  const bool is_new = job.getPurpose() == Purpose::SCREEN && !is_trial(job);
  if (first.getVerdict() != Verdict::PASS || !(is_reference || is_new || first.getAudited()))
    return found;

  const Seconds timeout{job.getSettings().getTestTimeoutSeconds()};
  const Finished own = is_reference ? Finished{} : run_tests(job.getContenders()[0].getKernel());
  if (own.ok()) return found;
  if (const Finished untouched = run_tests(*bundle_of(task)); !untouched.ok()) {
    throw InputError{
        "{}: the repository's tests fail before any change, so they cannot judge one. Fix them, "
        "or `test` in cultivar.yaml. They run with no network, in a copy of the files that git "
        "tracks: `git add` any that is missing, show the sandbox a tool's folder with --set "
        "worker.readable=DIR, or allow more time with --set judge.test_timeout_seconds=N. {}",
        task.getName(), failure_of(untouched, task, timeout)};
  }
  if (is_reference) return found;
  return found.with([&](Evaluation::Builder evaluation) {
    evaluation.getMeasurements().setWithCaveats(
        0, *Record<Measurement>::build([&](Measurement::Builder failed) {
          failed.setVariant(first.getVariant());
          failed.setAudited(first.getAudited());
          failed.setBenchmarkVerdict(first.getBenchmarkVerdict());
          failed.setProgress(1);
          failed.setVerdict(own.exit ? Verdict::WRONG : Verdict::TIMEOUT);
          failed.setReason("it is right on the workloads, but fails the repository's tests: " +
                           failure_of(own, task, timeout));
        }));
  });
}

Command prepare_tests(Task::Reader task, Tree::Reader tree, Kernel::Reader kernel,
                      const fs::path& folder, const std::vector<fs::path>& compilers) {
  write_tree(folder, tree);
  for (const auto& [path, text] : as_saved(task, unbundled(task, kernel)))
    write_file(folder / path, text, fs::status(folder / path).permissions());
  std::string programs = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const fs::path& compiler : compilers) programs += ":" + compiler.parent_path().string();
  Command command{.arguments = {"/bin/sh", "-ec", str(task.getRepository().getTest())},
                  .environment = inherited({"LD_LIBRARY_PATH"}),
                  .folder = folder};
  command.environment.insert(
      command.environment.end(),
      {"PATH=" + programs, "HOME=" + folder.string(), "LC_ALL=C", "CCACHE_DISABLE=1"});
  return command;
}

}  // namespace cultivar
