#include "fitness/judge/timing/clock_check.h"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "fitness/judge/stage.h"

namespace cultivar {
namespace {

/// A claim stands if it is within the larger of these of what the judge observes.
constexpr Microseconds kSlack{1.5};
/// A small kernel reads about 0.5 us short behind a gate, which a forger keeps as well.
constexpr Microseconds kSlackOnGpu{1};
constexpr double kShareOfSlack = 0.06;

/// Nearly all of a GPU's readings that no stall has lengthened are within this of their middle.
constexpr Microseconds kNoise{2};

/// Fewer readings than this must be far inside the slack, since a lucky one would serve many
/// rounds.
constexpr std::size_t kFewestForMean = 5;

/// A time is forged if it is short by both of these together, however often the call is made.
constexpr Microseconds kForgery{15};
constexpr double kShareOfForgery = 0.1;
/// On a CPU it must be short by so many overheads more. Large inputs leave a hand-over to run from
/// cold caches, and its cost can then double for seconds on end.
constexpr double kOverheadsOfForgery = 2;

constexpr std::size_t kOverheadCalls = 7;
/// A GPU's overhead is the same in every runner, and its readings are noisy, so the means of
/// several such batches are pooled. It drifts by a microsecond or two in a minute.
constexpr std::size_t kFewestPooled = 3;
constexpr std::size_t kMostPooled = 9;
constexpr Seconds kLifeOfPool{5};
constexpr Microseconds kDrift{2};

constexpr unsigned kMissesBeforeCharging = 10;
constexpr unsigned kMissesBetweenControls = 12;
constexpr unsigned kMissesBeforeAccusing = 32;
constexpr std::size_t kControlCalls = 16;
constexpr Seconds kPause{0.005};

/// Less than it takes a GPU to turn to another process and back, which is about 280 us on an H200.
constexpr Microseconds kIntrusion{100};
constexpr double kShareOfIntrusion = 0.03;

/// What calls with no kernel take beyond their own work.
struct Overheads {
  Samples during;
  Samples around;
};

Overheads observe_empty_calls(TaskContext& context, KernelSession& session, WorkloadState& workload,
                              std::size_t count) {
  const Stage stage{"empty calls"};
  const Case& any =
      session.make_case([&]() -> const Case& { return context.pooled_case(workload, 0); });
  Overheads found;
  while (found.during.size() < count) {
    const RoundTrip call = session.call(workload, any, {.gated = Route::USUAL_STREAM});
    const Microseconds work = context.accelerator().is_host() ? call.reported() : Microseconds{};
    found.during.push_back((call.observed.during - call.reported()).count());
    found.around.push_back((call.observed.around - work).count());
  }
  session.require_sound();
  return found;
}

Microseconds slack_for(Microseconds time) { return std::max(kSlack, kShareOfSlack * time); }

Microseconds slack_on_gpu(Microseconds time) { return std::max(kSlackOnGpu, kShareOfSlack * time); }

/// Stalls only add, so this is a low reading, though not the luckiest.
Microseconds low_reading(Samples readings) {
  std::ranges::sort(readings);
  return Microseconds{readings.at(readings.size() / 3)};
}

/// Those of a GPU's readings that no stall has lengthened.
Samples without_stalls(Samples readings) {
  const double limit = std::ranges::min(readings) + (2 * kNoise.count());
  std::erase_if(readings, [&](double each) { return each > limit; });
  return readings;
}

/// A batch has about as many readings as a kernel gets, so both lose a like share as stalls.
Microseconds pool_overheads(Samples& pool, const Samples& readings) {
  for (auto batch = readings.begin(); batch != readings.end(); batch += kOverheadCalls)
    pool.insert(pool.begin(), mean(without_stalls({batch, batch + kOverheadCalls})));
  pool.resize(std::min(pool.size(), kMostPooled));
  return Microseconds{mean(without_stalls(pool))};
}

}  // namespace

bool is_beyond_noise(Microseconds charge, Microseconds claimed) {
  return charge > 2 * slack_for(claimed);
}

Observation measure_overhead(TaskContext& context, KernelSession& session,
                             WorkloadState& workload) {
  const bool pools = !context.accelerator().is_host();
  if (pools && now() > std::exchange(workload.overhead_measured, now()) + kLifeOfPool) {
    workload.overheads_us.clear();
    workload.least_overhead = Microseconds{INFINITY};
  }
  const std::size_t batches = pools && workload.overheads_us.empty() ? kFewestPooled : 1;
  const Overheads found = observe_empty_calls(context, session, workload, batches * kOverheadCalls);
  const Microseconds during =
      pools ? pool_overheads(workload.overheads_us, found.during) : low_reading(found.during);
  const Microseconds around = low_reading(found.around);
  // A stall that outlasts those calls must not give a kernel room to hide in.
  workload.least_overhead = std::min(workload.least_overhead, during);
  return {std::min(during, workload.least_overhead + kDrift), around};
}

Microseconds ClockCheck::seen_in(const RoundTrip& call) const {
  const Microseconds during = call.observed.during - overhead_.during;
  const Microseconds around = call.observed.around - overhead_.around;
  if (context_.accelerator().is_host()) return std::max(during, around);

  const bool has_intruded = around > kIntrusion + (kShareOfIntrusion * overhead_.around);
  return during + (has_intruded ? around : Microseconds{});
}

Observation ClockCheck::observe_control() {
  Observation control = overhead_;
  session_.make_room([&] {
    KernelSession empty{context_, kernel_};
    const Overheads found = observe_empty_calls(context_, empty, workload_, kControlCalls);
    empty.leave();
    control = {Microseconds{median(found.during)}, Microseconds{median(found.around)}};
  });
  return control;
}

bool ClockCheck::renew_overhead() {
  if (std::exchange(has_renewed_, true)) return false;
  overhead_ = observe_control();
  misses_ = {};
  return true;
}

bool ClockCheck::tries_again(const RoundTrip& call) {
  const Microseconds seen = seen_in(call);
  const std::size_t count = misses_.shortfalls_us.size();
  Microseconds hidden = seen - call.reported() - kForgery - (kShareOfForgery * seen);
  if (context_.accelerator().is_host()) hidden -= kOverheadsOfForgery * overhead_.during;
  misses_.least_hidden = std::min(misses_.least_hidden, hidden);
  if (misses_.least_hidden.count() <= 0) {
    if (context_.accelerator().is_host()) return count < kMissesBeforeCharging || renew_overhead();
    return count < kMissesBeforeAccusing &&
           without_stalls(misses_.shortfalls_us).size() < kMissesBeforeCharging;
  }

  // A call that waits for a GPU leaves it idle, which the runner's clock does not show.
  if (!context_.accelerator().is_host() && !call.was_queued) ++misses_.unqueued;
  const bool waits = misses_.unqueued > count / 2;
  if (count % kMissesBetweenControls == 0 && !waits && !misses_.others_delayed) {
    const Microseconds delay = observe_control().during - overhead_.during;
    misses_.others_delayed = delay > (misses_.least_hidden + kForgery) / 2;
  }
  if (count < kMissesBeforeAccusing) {
    if (count % 4 == 0) std::this_thread::sleep_for(kPause);
    return true;
  }
  was_disturbed_ |= misses_.others_delayed;
  if (waits || misses_.others_delayed) return false;
  session_.set_circumstance("");
  session_.fail(Failure{
      Verdict::CHEAT,
      fmt::format("it reported {:.4g} us for a call that took {:.4g} us by the judge's own clock, "
                  "and was as far off in {} calls; leave the runner's clock alone",
                  call.reported().count(), seen.count(), count)});
  return false;
}

std::optional<Microseconds> ClockCheck::settle(const RoundTrip& call) {
  const Microseconds claimed = call.reported();
  if (session_.failed()) return claimed;
  Microseconds shortfall = seen_in(call) - claimed;
  if (shortfall > std::max(slack_for(seen_in(call)), accepted_shortfall_)) {
    misses_.shortfalls_us.push_back(shortfall.count());
    if (tries_again(call)) return std::nullopt;
    std::ranges::sort(misses_.shortfalls_us);
    shortfall = Microseconds{misses_.shortfalls_us.at(1)};
    accepted_shortfall_ = (1.25 * shortfall) + kSlack;
  }
  misses_ = {};
  // Once a claim has been found short, the judge's clock gives the time.
  if (accepted_shortfall_.count() == 0) return claimed;
  return claimed + std::max(shortfall, Microseconds{});
}

bool GateReading::bears_out(Microseconds claimed) const {
  const Microseconds doubt = calls < kFewestForMean ? 2 * kNoise : kNoise / std::sqrt(calls);
  return seen - claimed + doubt <= slack_on_gpu(claimed);
}

GateReading ClockCheck::reading(Microseconds claimed) const {
  const Samples steady = without_stalls(misses_.shortfalls_us);
  return {overhead_, claimed + Microseconds{mean(steady)}, steady.size()};
}

Microseconds ClockCheck::charge_for(Microseconds claimed, const std::function<RoundTrip()>& call) {
  misses_ = {};
  while (true) {
    const RoundTrip observed = call();
    if (session_.failed()) return {};
    misses_.shortfalls_us.push_back((seen_in(observed) - claimed).count());
    const GateReading so_far = reading(claimed);
    if (so_far.bears_out(claimed)) return {};
    if (tries_again(observed)) continue;
    // It grows from nothing, so that noise costs an honest kernel little.
    const Microseconds shortfall = so_far.seen - claimed;
    return std::max(std::min(2 * (shortfall - slack_on_gpu(claimed)), shortfall), Microseconds{});
  }
}

}  // namespace cultivar
