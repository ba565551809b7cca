#include "fitness/judge/instruments.h"

#include <algorithm>

#include "fitness/judge/audit.h"
#include "fitness/judge/readings.h"
#include "fitness/judge/visit.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/workload.h"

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

Transcript run_under(Bench& bench, const RunnerSetup& setup, Built::Reader kernel,
                     const std::vector<const Station*>& stations) {
  auto runner = std::make_unique<Runner>(setup, bench.stage().lasting());
  runner->try_start();
  Visit visit{bench, kernel, std::move(runner), kSlowdown};
  visit.load();
  for (const Station* station : stations) {
    visit.call(*station,
               visit.make_case([&]() -> const Case& { return bench.draw_case(*station); }));
  }
  return {!visit.failed(), visit.leave_and_listen()};
}

Transcript run_compute_sanitizer(Bench& bench, const char* check, Built::Reader kernel,
                                 const std::vector<const Station*>& stations) {
  Launcher& launcher = bench.launcher();
  const RunnerSetup setup = launcher.under(
      {str(launcher.instruments().getComputeSanitizer()), "--tool", check, "--print-limit", "2",
       "--report-api-errors", "no", "--show-backtrace", "device"},
      kernel.getLanguage());
  return run_under(bench, setup, kernel, stations);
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

std::optional<Throughput> read_counters(Bench& bench, Built::Reader kernel,
                                        Launch::Reader longest) {
  const std::string ncu = str(bench.launcher().instruments().getNsightCompute());
  const Station& station = bench.stations().back();
  if (ncu.empty() || station.layout.bytes() > kMostProfiledBytes) return std::nullopt;
  const RunnerSetup setup = bench.launcher().under(
      {ncu, "--csv", "--clock-control", "none", "--launch-count", "1", "--kernel-name",
       std::string{bare_name(view(longest.getName()))}, "--metrics", counter_names()},
      kernel.getLanguage());
  return throughput_in(run_under(bench, setup, kernel, {&station}).printed);
}

Throughput throughput_by_time(Bench& bench, Microseconds latency,
                              capnp::List<Launch>::Reader launches) {
  const Station& station = bench.stations().back();
  const double seconds = Seconds{latency}.count();
  const auto bytes = static_cast<double>(bytes_of(bench.task(), station.layout.workload()));
  const double units = bench.accelerator().describe()->getUnits();
  const bool has_grid = launches.size() > 0 && launches[0].getBlocks() > 0;
  return {.compute = station.flops > 0
                         ? 100 * station.flops / seconds / bench.survey->getFlopsPerSecond()
                         : NAN,
          .memory = 100 * bytes / seconds / bench.survey->getBytesPerSecond(),
          .waves = has_grid ? static_cast<double>(launches[0].getBlocks()) / units : INFINITY};
}

}  // namespace

Findings check_memory(Bench& bench, Built::Reader kernel,
                      const std::optional<Record<Built>>& instrumented,
                      const std::vector<const Station*>& stations) {
  Launcher& launcher = bench.launcher();
  if (instrumented) {
    return findings_of(
        run_under(bench, launcher.with_address_sanitizer(), **instrumented, stations),
        "AddressSanitizer");
  }
  if (launcher.instruments().getComputeSanitizer().size() == 0)
    return {.notes = {"no sanitizer here can check it"}};
  return findings_of(run_compute_sanitizer(bench, "memcheck", kernel, stations),
                     "compute-sanitizer");
}

Findings sanitize(Bench& bench, Built::Reader kernel,
                  const std::optional<Record<Built>>& instrumented, bool everywhere) {
  std::vector<const Station*> stations = spread_of_stations(bench, kMostSanitizedBytes);
  if (everywhere) {
    stations.clear();
    for (const Station& station : bench.stations()) stations.push_back(&station);
  }
  Findings findings = check_memory(bench, kernel, instrumented, stations);
  // Python would take far longer to start again than its kernel takes to check.
  if (findings.failure || !findings.notes.empty() || kernel.getLanguage() != Language::CUDA)
    return findings;
  // On so large a workload, the next check would only run out its time.
  if (stations.front()->layout.bytes() > kMostSanitizedBytes) return findings;
  // It cannot see through every way of synchronising, so its word alone fails nothing.
  const Transcript run = run_compute_sanitizer(bench, "racecheck", kernel, {stations.front()});
  if (const auto race = race_in(run.printed))
    findings.notes.insert("compute-sanitizer suspects a race in shared memory: " + *race);
  return findings;
}

std::optional<Record<Profile>> profile(Bench& bench, Built::Reader kernel,
                                       const std::vector<double>& latencies_us) {
  const Station& station = bench.stations().back();
  Visit visit{bench, kernel};
  visit.load();
  Microseconds latency{INFINITY};
  Handover traced;
  for (unsigned call = 0; call <= kProfiledCalls; ++call) {
    const Case& secret = visit.make_case(
        [&]() -> const Case& { return bench.pooled_case(bench.stations().back(), call); });
    traced = visit.checked_call(station, secret,
                                {call == kProfiledCalls ? Manner::TRACED : Manner::PLAIN});
    latency = std::min(latency, traced.reported());
  }
  if (visit.leave()) return std::nullopt;
  if (!latencies_us.empty()) latency = Microseconds{latencies_us.at(station.layout.index())};

  const auto launches = traced.reply->getLaunches();
  const bool has_kernel = launches.size() > 0 && launches[0].getBlocks() > 0;
  const auto counted = has_kernel ? read_counters(bench, kernel, launches[0]) : std::nullopt;
  const Throughput throughput = counted ? *counted : throughput_by_time(bench, latency, launches);
  return Record<Profile>::build([&](Profile::Builder found) {
    found.setWorkload(station.layout.index());
    found.setLaunches(launches);
    for (Launch::Builder launch : found.getLaunches()) {
      for (const Launch::Reader built : kernel.getFunctions()) {
        if (built.getName() == launch.asReader().getName())
          launch.setSpillBytes(built.getSpillBytes());
      }
    }
    found.setBottleneck(classify(throughput));
    const char* ceilings = bench.accelerator().is_detached() ? "published" : "measured";
    found.setEvidence(
        describe(throughput) +
        (counted ? ", by Nsight Compute's counters"
                 : fmt::format(", by its time against this device's {} ceilings", ceilings)));
  });
}

}  // namespace cultivar
