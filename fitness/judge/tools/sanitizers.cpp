#include "fitness/judge/tools/sanitizers.h"

#include <algorithm>

#include "fitness/judge/checks/audit.h"
#include "fitness/judge/kernel_session.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/tools/tool_output.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kSlowdown = 4;
constexpr std::uint64_t kMostSanitizedBytes = std::uint64_t{256} << 20;

struct Transcript {
  bool whole;  ///< Every call was made, and came back.
  std::string printed;
};

Transcript run_under(TaskContext& context, const RunnerSetup& setup, Built::Reader kernel,
                     const std::vector<const WorkloadState*>& workloads) {
  std::unique_ptr<Runner> runner = context.launcher().take(setup, context.arena_holder().lasting());
  {
    const Stage stage{kAwaitingRunners};
    runner->catch_up();
  }
  KernelSession session{context, kernel, std::move(runner), kSlowdown};
  session.load();
  for (const WorkloadState* workload : workloads) {
    session.call(*workload,
                 session.make_case([&]() -> const Case& { return context.draw_case(*workload); }));
  }
  return {!session.failed(), session.leave_and_listen()};
}

RunnerSetup under_sanitizer(Launcher& launcher, const char* check, Language language) {
  return launcher.under(
      {str(launcher.instruments().getComputeSanitizer()), "--tool", check, "--launch-timeout", "0",
       "--print-limit", "2", "--report-api-errors", "no", "--show-backtrace", "device"},
      language);
}

Transcript run_compute_sanitizer(TaskContext& context, const char* check, Built::Reader kernel,
                                 const std::vector<const WorkloadState*>& workloads) {
  const Stage stage{check};
  const RunnerSetup setup = under_sanitizer(context.launcher(), check, kernel.getLanguage());
  return run_under(context, setup, kernel, workloads);
}

/// Python would take far longer to start again than its kernel takes to check. On a large workload,
/// the check would only run out its time.
bool checks_races(Language language, const WorkloadState& smallest) {
  return language == Language::CUDA && smallest.layout.bytes() <= kMostSanitizedBytes;
}

Findings findings_of(const Transcript& run, std::string_view tool) {
  if (const auto report = memory_error_in(run.printed)) {
    return {Failure{Verdict::CRASH, fmt::format("{} found a fault that ordinary runs survive:\n{}",
                                                tool, *report)}};
  }
  if (run.whole) return {};
  return {.notes = {
              fmt::format("{} could not check it: {}", tool,
                          run.printed.empty() ? "it took too long" : one_line(run.printed, 200))}};
}

}  // namespace

void start_sanitizers_ahead(TaskContext& context, Language language, std::size_t memory_checks) {
  Launcher& launcher = context.launcher();
  if (launcher.instruments().getComputeSanitizer().size() == 0 || context.is_cramped()) return;
  launcher.start_ahead(under_sanitizer(launcher, "memcheck", language), memory_checks);
  if (checks_races(language, context.workloads().front()))
    launcher.start_ahead(under_sanitizer(launcher, "racecheck", language));
}

Findings check_memory(TaskContext& context, Built::Reader kernel,
                      const std::optional<Record<Built>>& instrumented,
                      const std::vector<const WorkloadState*>& workloads) {
  Launcher& launcher = context.launcher();
  if (instrumented) {
    return findings_of(
        run_under(context, launcher.with_address_sanitizer(), **instrumented, workloads),
        "AddressSanitizer");
  }
  if (launcher.instruments().getComputeSanitizer().size() == 0)
    return {.notes = {"no sanitizer here can check it"}};
  return findings_of(run_compute_sanitizer(context, "memcheck", kernel, workloads),
                     "compute-sanitizer");
}

Findings sanitize(TaskContext& context, Built::Reader kernel,
                  const std::optional<Record<Built>>& instrumented, bool everywhere) {
  std::vector<const WorkloadState*> workloads = spread_of_workloads(context, kMostSanitizedBytes);
  if (everywhere) {
    workloads.clear();
    for (const WorkloadState& workload : context.workloads()) workloads.push_back(&workload);
  }
  Findings findings = check_memory(context, kernel, instrumented, workloads);
  if (findings.failure || !findings.notes.empty() ||
      !checks_races(kernel.getLanguage(), *workloads.front())) {
    return findings;
  }
  // It cannot see through every way of synchronising, so its word alone fails nothing.
  const Transcript run = run_compute_sanitizer(context, "racecheck", kernel, {workloads.front()});
  if (const auto race = race_in(run.printed))
    findings.notes.insert("compute-sanitizer suspects a race in shared memory: " + *race);
  return findings;
}

}  // namespace cultivar
