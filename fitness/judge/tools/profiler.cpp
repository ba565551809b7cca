#include "fitness/judge/tools/profiler.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "fitness/judge/kernel_session.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/source/annotations.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// Nsight Compute saves and restores all that a kernel can write, for each pass.
constexpr std::uint64_t kMostProfiledBytes = std::uint64_t{4} << 30;
constexpr std::uint64_t kFreeOverProfiled = 32;
constexpr unsigned kProfiledCalls = 4;
constexpr double kSlowdownOfFirstCall = 12;
constexpr double kAsFast = 1.05;
constexpr std::size_t kMostCounted = 256;

/// Equal for the settings of one source.
std::string family_key(File::Reader source) {
  std::vector<std::string_view> lines = split(view(source.getContent()), '\n');
  std::erase_if(lines, [](auto line) { return !read_source_line(line).annotations.empty(); });
  return content_hash(fmt::format("{}", fmt::join(lines, "\n")));
}

Record<Profile> profile_by(const Throughput& throughput, std::string_view method) {
  return Record<Profile>::build([&](Profile::Builder found) {
    found.setBottleneck(classify(throughput));
    found.setEvidence(fmt::format("{}, by {}", describe(throughput), method));
  });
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

Profiler::Profiler(TaskContext& context, Built::Reader kernel, File::Reader source,
                   bool with_stalls)
    : context_{context}, kernel_{kernel}, source_{source} {
  WorkloadState& workload = context.workloads().back();
  KernelSession session{context, kernel};
  session.load();
  RoundTrip traced;
  for (unsigned call = 0; call <= kProfiledCalls; ++call) {
    const Case& secret =
        session.make_case([&]() -> const Case& { return context.pooled_case(workload, call); });
    traced = session.checked_call(workload, secret,
                                  {call == kProfiledCalls ? Manner::TRACED : Manner::PLAIN});
    latency_ = std::min(latency_, traced.reported());
  }
  if (session.leave()) return;
  traced_ = traced.reply;

  if (const auto known = context.counted.find(family_key(source));
      !with_stalls && known != context.counted.end() &&
      std::abs(std::log(latency_ / known->second.latency)) < std::log(kAsFast)) {
    counted_ = known->second.profile.with([](Profile::Builder found) {
      found.setEvidence(str(found.asReader().getEvidence()) +
                        " on another setting that is as fast");
    });
    return;
  }
  const std::string ncu = str(context.launcher().instruments().getNsightCompute());
  const auto launches = traced.reply->getLaunches();
  if (ncu.empty() || workload.layout.bytes() > kMostProfiledBytes || launches.size() == 0 ||
      launches[0].getBlocks() == 0) {
    return;
  }
  RunnerSetup setup = context.launcher().under(
      {ncu, "--csv", "--clock-control", "none", "--launch-count", "1", "--kernel-name",
       std::string{bare_name(view(launches[0].getName()))}, "--metrics",
       counter_names(with_stalls)},
      kernel.getLanguage());
  std::vector<std::string>& arguments = setup.command.arguments;
  if (with_stalls) arguments.insert(arguments.begin(), helper_path("sample-lines.sh"));
  under_counters_ = std::make_unique<Runner>(setup);
}

void Profiler::start_reading_counters() {
  const std::uint64_t bytes = context_.workloads().back().layout.bytes();
  if (under_counters_ && context_.accelerator().free_bytes() > kFreeOverProfiled * bytes)
    post_profiled_call();
}

void Profiler::read_counters() {
  if (!under_counters_) return;
  if (!arena_) post_profiled_call();
  under_counters_->catch_up();
  const std::string printed = under_counters_->finish(context_.workloads().back().timeout);
  if (const auto throughput = throughput_in(printed)) {
    const std::vector<Record<Stall>> stalls = stalls_in(printed, source_);
    const Record<Profile> limits = profile_by(*throughput, "Nsight Compute's counters");
    counted_ = limits.with([&](auto found) { fill(found.initStalls(stalls.size()), stalls); });
    if (context_.counted.size() == kMostCounted) context_.counted.clear();
    context_.counted[family_key(source_)] = {latency_, limits};
  }
  under_counters_.reset();
  arena_.reset();
}

void Profiler::post_profiled_call() {
  const WorkloadState& workload = context_.workloads().back();
  const Seconds timeout = workload.timeout * kSlowdownOfFirstCall;
  // It has an arena of its own, since other runners use the task's meanwhile.
  under_counters_->attach(&arena_.emplace(context_.accelerator().share(workload.layout.bytes())));
  under_counters_->post([&](ToRunner::Builder request) { request.setLoad(kernel_); }, timeout);
  post_call(context_.accelerator(), workload.layout, context_.draw_case(workload), *under_counters_,
            *arena_, 0, timeout);
  under_counters_->post_end();
}

std::optional<Record<Profile>> Profiler::finish(const std::vector<double>& latencies_us) {
  if (!traced_) return std::nullopt;
  const WorkloadState& workload = context_.workloads().back();
  if (!latencies_us.empty()) latency_ = Microseconds{latencies_us.at(workload.layout.index())};
  const auto launches = (*traced_)->getLaunches();
  read_counters();
  const char* ceilings = context_.accelerator().is_detached() ? "published" : "measured";
  const Record<Profile> limits =
      counted_ ? *counted_
               : profile_by(throughput_by_time(context_, latency_, launches),
                            fmt::format("its time against this device's {} ceilings", ceilings));
  return limits.with([&](Profile::Builder found) {
    found.setWorkload(workload.layout.index());
    found.setLaunches(launches);
    for (Launch::Builder launch : found.getLaunches()) {
      for (const Launch::Reader built : kernel_.getFunctions()) {
        if (built.getName() == launch.asReader().getName())
          launch.setSpillBytes(built.getSpillBytes());
      }
    }
  });
}

}  // namespace cultivar
