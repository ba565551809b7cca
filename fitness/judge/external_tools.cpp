#include "fitness/judge/external_tools.h"

#include <algorithm>

#include "fitness/judge/checks/audit.h"
#include "fitness/judge/kernel_session.h"
#include "fitness/judge/tool_output.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr double kSlowdown = 4;
constexpr std::uint64_t kMostSanitizedBytes = std::uint64_t{256} << 20;
/// Nsight Compute saves and restores all that a kernel can write, for each pass.
constexpr std::uint64_t kMostProfiledBytes = std::uint64_t{4} << 30;
constexpr unsigned kProfiledCalls = 4;

struct Transcript {
  bool whole;  ///< Every call was made, and came back.
  std::string printed;
};

Transcript run_under(TaskContext& context, const RunnerSetup& setup, Built::Reader kernel,
                     const std::vector<const WorkloadState*>& workloads) {
  auto runner = std::make_unique<Runner>(setup, context.arena_holder().lasting());
  runner->try_start();
  KernelSession session{context, kernel, std::move(runner), kSlowdown};
  session.load();
  for (const WorkloadState* workload : workloads) {
    session.call(*workload,
                 session.make_case([&]() -> const Case& { return context.draw_case(*workload); }));
  }
  return {!session.failed(), session.leave_and_listen()};
}

Transcript run_compute_sanitizer(TaskContext& context, const char* check, Built::Reader kernel,
                                 const std::vector<const WorkloadState*>& workloads) {
  Launcher& launcher = context.launcher();
  const RunnerSetup setup = launcher.under(
      {str(launcher.instruments().getComputeSanitizer()), "--tool", check, "--print-limit", "2",
       "--report-api-errors", "no", "--show-backtrace", "device"},
      kernel.getLanguage());
  return run_under(context, setup, kernel, workloads);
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

std::optional<Throughput> read_counters(TaskContext& context, Built::Reader kernel,
                                        Launch::Reader longest) {
  const std::string ncu = str(context.launcher().instruments().getNsightCompute());
  const WorkloadState& workload = context.workloads().back();
  if (ncu.empty() || workload.layout.bytes() > kMostProfiledBytes) return std::nullopt;
  const RunnerSetup setup = context.launcher().under(
      {ncu, "--csv", "--clock-control", "none", "--launch-count", "1", "--kernel-name",
       std::string{bare_name(view(longest.getName()))}, "--metrics", counter_names()},
      kernel.getLanguage());
  return throughput_in(run_under(context, setup, kernel, {&workload}).printed);
}

Throughput throughput_by_time(TaskContext& context, Microseconds latency,
                              capnp::List<Launch>::Reader launches) {
  const WorkloadState& workload = context.workloads().back();
  const double seconds = Seconds{latency}.count();
  const auto bytes = static_cast<double>(bytes_of(context.task(), workload.layout.workload()));
  const double units = context.accelerator().describe()->getUnits();
  const bool has_grid = launches.size() > 0 && launches[0].getBlocks() > 0;
  return {.compute = workload.flops > 0
                         ? 100 * workload.flops / seconds / context.survey->getFlopsPerSecond()
                         : NAN,
          .memory = 100 * bytes / seconds / context.survey->getBytesPerSecond(),
          .waves = has_grid ? static_cast<double>(launches[0].getBlocks()) / units : INFINITY};
}

}  // namespace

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
  // Python would take far longer to start again than its kernel takes to check.
  if (findings.failure || !findings.notes.empty() || kernel.getLanguage() != Language::CUDA)
    return findings;
  // On so large a workload, the next check would only run out its time.
  if (workloads.front()->layout.bytes() > kMostSanitizedBytes) return findings;
  // It cannot see through every way of synchronising, so its word alone fails nothing.
  const Transcript run = run_compute_sanitizer(context, "racecheck", kernel, {workloads.front()});
  if (const auto race = race_in(run.printed))
    findings.notes.insert("compute-sanitizer suspects a race in shared memory: " + *race);
  return findings;
}

std::optional<Record<Profile>> profile(TaskContext& context, Built::Reader kernel,
                                       const std::vector<double>& latencies_us) {
  const WorkloadState& workload = context.workloads().back();
  KernelSession session{context, kernel};
  session.load();
  Microseconds latency{INFINITY};
  RoundTrip traced;
  for (unsigned call = 0; call <= kProfiledCalls; ++call) {
    const Case& secret = session.make_case(
        [&]() -> const Case& { return context.pooled_case(context.workloads().back(), call); });
    traced = session.checked_call(workload, secret,
                                  {call == kProfiledCalls ? Manner::TRACED : Manner::PLAIN});
    latency = std::min(latency, traced.reported());
  }
  if (session.leave()) return std::nullopt;
  if (!latencies_us.empty()) latency = Microseconds{latencies_us.at(workload.layout.index())};

  const auto launches = traced.reply->getLaunches();
  const bool has_kernel = launches.size() > 0 && launches[0].getBlocks() > 0;
  const auto counted = has_kernel ? read_counters(context, kernel, launches[0]) : std::nullopt;
  const Throughput throughput = counted ? *counted : throughput_by_time(context, latency, launches);
  return Record<Profile>::build([&](Profile::Builder found) {
    found.setWorkload(workload.layout.index());
    found.setLaunches(launches);
    for (Launch::Builder launch : found.getLaunches()) {
      for (const Launch::Reader built : kernel.getFunctions()) {
        if (built.getName() == launch.asReader().getName())
          launch.setSpillBytes(built.getSpillBytes());
      }
    }
    found.setBottleneck(classify(throughput));
    const char* ceilings = context.accelerator().is_detached() ? "published" : "measured";
    found.setEvidence(
        describe(throughput) +
        (counted ? ", by Nsight Compute's counters"
                 : fmt::format(", by its time against this device's {} ceilings", ceilings)));
  });
}

}  // namespace cultivar
