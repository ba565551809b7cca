#include "fitness/judge/timing/round.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/timing/clock_check.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

/// A screen stops timing a workload at this many times the champion's latency.
constexpr double kClearlySlower = 2;
/// A task is heavy if the champion takes this long over all its workloads.
constexpr Microseconds kHeavyPass{15'000};
/// The ceilings are measured too, so a time is under its bound when it is under this much of it.
constexpr double kClearlyUnder = 0.85;

constexpr std::array kPausesBeforeCharging{Seconds{0}, Seconds{0.02}, Seconds{0.08}, Seconds{0.3}};
constexpr int kCallsAfterPause = 3;
constexpr std::array kPausesBeforeRetaking{Seconds{0.1}, Seconds{0.5}, Seconds{2}};

constexpr Seconds kTimeToWarmUp{0.003};

constexpr CallPlan kGated{.gated = Route::USUAL_STREAM};

/// Times one kernel, in one runner.
class Timer {
 public:
  Timer(TaskContext& context, Built::Reader kernel, bool only_orders)
      : context_{context},
        kernel_{kernel},
        session_{context, kernel},
        on_host_{context.accelerator().is_host()},
        is_gated_{!only_orders && context.accelerator().gate() != nullptr} {
    round_.samples_us.resize(context.workloads().size());
    overheads_.resize(context.workloads().size());
    if (context.accelerator().gate() != nullptr) idle_trip_ = session_.measure_idle_trip();
    for (WorkloadState& workload : context.workloads()) {
      if (on_host_ || is_gated_)
        overheads_[workload.layout.index()] = measure_overhead(context, session_, workload);
    }
    session_.require_sound();
    session_.load();
  }

  /// `champion_us` is infinite if there is none.
  void measure(WorkloadState& workload, double champion_us) {
    workload_ = &workload;
    calls_ = 0;
    quickest_ = Microseconds{INFINITY};
    Samples& samples = round_.samples_us[workload.layout.index()];
    ClockCheck check{context_, session_, workload, overheads_[workload.layout.index()], kernel_};

    const CallPlan plan = on_host_ ? kGated : CallPlan{};
    const bool returns_outputs = call(plan).reply->getDelivered();
    while (samples.size() < workload.calls && !session_.failed()) {
      const RoundTrip timed = call(plan);
      const auto latency = on_host_ ? check.settle(timed) : timed.reported();
      if (!latency) continue;
      samples.push_back(std::max(*latency, context_.accelerator().shortest_call()).count());
      if (std::ranges::min(samples) > kClearlySlower * champion_us) break;
    }
    if (session_.failed()) return;
    if (context_.accelerator().gate() != nullptr) charge_host_time(samples);
    if (is_gated_ && returns_outputs) session_.share_outputs(workload, seen_case());
    if (is_gated_) confirm_behind_gate(samples, check);
    if (check.was_disturbed()) round_.disturbance = "another process was using the device";
    if (session_.failed()) return;
    ++round_.cleared;
    if (!(trimmed_mean(samples) < kClearlyUnder * workload.bound_us)) return;
    // The champion has been audited, so its like need not be.
    round_.too_good |= trimmed_mean(samples) < kClearlyUnder * champion_us;
    round_.notes.insert(
        "on some workload it beats the time in which this device can move every byte and do every "
        "counted operation");
  }

  Round finish() && {
    round_.outdid_reference = session_.outdid_reference();
    round_.failure = session_.leave();
    return std::move(round_);
  }

 private:
  RoundTrip call(const CallPlan& plan, bool warmed = false) {
    const unsigned number = calls_++;
    const Case& secret = session_.make_case(
        [&]() -> const Case& { return context_.pooled_case(*workload_, number); });
    if (warmed) session_.warm_up();
    if (number > 0 && on_host_ && kernel_.getLanguage() == Language::PYTHON) warm_interpreter();
    RoundTrip trip = session_.checked_call(*workload_, secret, plan);
    if (number > 0 && !plan.gated) quickest_ = std::min(quickest_, trip.wall - delivery_time(trip));
    return trip;
  }

  const Case& seen_case() {
    return session_.make_case([&]() -> const Case& { return context_.pooled_case(*workload_, 0); });
  }

  /// Before each timed call, on the case that it has already seen.
  void warm_interpreter() {
    if (workload_->pool_size == 0) return;  // The only case is the one about to be timed.
    const Case& seen = seen_case();
    if (calls_ == 2) {
      warm_up_for_a_while([&] { took_ = session_.call(*workload_, seen).reported(); });
    } else if (needs_warming(took_)) {
      session_.call(*workload_, seen, kGated);
    }
  }

  /// What copying returned outputs into place, and spoiling them, may have added to a hand-over.
  [[nodiscard]] Microseconds delivery_time(const RoundTrip& trip) const {
    if (!trip.reply->getDelivered()) return {};
    const std::uint64_t bytes = workload_->layout.bytes() - workload_->layout.boundary();
    return idle_trip_ + (3 * context_.time_to_move(bytes));
  }

  /// A GPU's clock does not see the host. So time that even the quickest hand-over cannot account
  /// for is charged to the kernel. A stall of the host or the driver looks the same but passes, so
  /// the kernel first gets more chances.
  void charge_host_time(Samples& samples) {
    const Microseconds allowed{kernel_.getLanguage() == Language::PYTHON ? 1000 : 500};
    const auto floor_us = [&] { return (quickest_ - (1.5 * idle_trip_) - allowed).count(); };
    const double claimed_us = trimmed_mean(samples);
    for (const Seconds pause : kPausesBeforeCharging) {
      if (floor_us() <= claimed_us || session_.failed()) break;
      std::this_thread::sleep_for(pause);
      for (int i = 0; i < kCallsAfterPause && floor_us() > claimed_us; ++i) call({}, true);
    }
    if (floor_us() > claimed_us) note_charge();
    for (double& sample : samples) sample = std::max(sample, floor_us());
  }

  void confirm_behind_gate(Samples& samples, ClockCheck& check) {
    const Microseconds claimed{trimmed_mean(samples)};
    session_.set_circumstance(
        ", with its inputs written just before it on its stream, and its outputs read just after");
    Microseconds charge{INFINITY};
    for (const Route route : {Route::USUAL_STREAM, Route::DEFAULT_STREAM}) {
      if (charge.count() == 0) break;
      charge = std::min(charge, check.charge_for(claimed, [&] { return call({.gated = route}); }));
    }
    session_.set_circumstance("");
    if (is_beyond_noise(charge, claimed) && !check.was_disturbed()) note_charge();
    for (double& sample : samples) sample += charge.count();
  }

  void note_charge() {
    round_.notes.insert(
        "the judge's own clock shows more time than the runner's, and the kernel is charged for "
        "it; keep host work, and waits for the device, out of `run`, and return no tensor that an "
        "earlier call made");
  }

  TaskContext& context_;
  Built::Reader kernel_;
  KernelSession session_;
  bool on_host_;   ///< The judge then observes every call,
  bool is_gated_;  ///< and otherwise some more, if this is so.
  Microseconds idle_trip_{};
  std::vector<Observation> overheads_;  ///< For each workload.
  Round round_;

  WorkloadState* workload_ = nullptr;
  Microseconds quickest_{};
  Microseconds took_{};  ///< The latest call that warmed an interpreter.
  unsigned calls_ = 0;
};

}  // namespace

bool needs_warming(Microseconds call) { return call < kTimeToWarmUp; }

void warm_up_for_a_while(const std::function<void()>& call) {
  const Instant warm = now() + kTimeToWarmUp;
  do call();
  while (now() < warm);
}

Round time_kernel(TaskContext& context, Built::Reader kernel) {
  Timer timer{context, kernel, false};
  for (WorkloadState& workload : context.workloads()) timer.measure(workload, INFINITY);
  return std::move(timer).finish();
}

Round screen_kernel(TaskContext& context, Built::Reader kernel, EvaluateJob::Reader job) {
  const std::vector<double> champion_us = to_vector(job.getChampionUs());
  const bool sample = job.getMaySample() &&
                      std::reduce(champion_us.begin(), champion_us.end()) >= kHeavyPass.count();
  Timer timer{context, kernel, job.getScrutiny() == Scrutiny::NONE};
  for (WorkloadState& workload : context.workloads()) {
    if (sample && !workload.representative) continue;
    timer.measure(workload,
                  champion_us.empty() ? INFINITY : champion_us.at(workload.layout.index()));
  }
  return std::move(timer).finish();
}

Round undisturbed(TaskContext& context, const std::function<Round()>& play) {
  for (std::size_t retakes = 0;; ++retakes) {
    Round round = play();
    std::string cause = round.failure ? "" : context.accelerator().disturbance();
    if (cause.empty() && !round.failure) cause = round.disturbance;
    if (cause.empty() || context.disturbed || retakes == kPausesBeforeRetaking.size()) {
      if (!round.failure) context.disturbed = !cause.empty();
      if (!cause.empty())
        round.notes.insert(cause + " while it was timed, and waiting did not help");
      return round;
    }
    std::this_thread::sleep_for(kPausesBeforeRetaking.at(retakes));
  }
}

std::optional<Failure> benchmark_failure(TaskContext& context, Built::Reader kernel) {
  KernelSession session{context, kernel};
  session.load();
  for (const WorkloadState& workload : context.workloads()) {
    const Case& secret =
        session.make_case([&]() -> const Case& { return context.fresh_case(workload); });
    session.call(workload, secret, {.zeroed = true});
    if (session.failed()) break;
    session.fail(Inspector{context.accelerator(), workload.layout}.inspect_outputs(
        session.outputs(), secret.region.get()));
    session.ask_checker(workload, secret);
  }
  const bool failed = session.failed();
  const std::optional<Failure> failure = session.leave();
  return failed ? failure : std::nullopt;
}

}  // namespace cultivar
