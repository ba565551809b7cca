#include "fitness/judge/timing/round.h"

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>
#include <thread>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/timing/clock_check.h"
#include "fitness/trial.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

/// A screen stops timing a workload at this many times the champion's latency.
constexpr double kClearlySlower = 2;
/// A task is heavy if a family's best takes this long over all its workloads.
constexpr Microseconds kHeavyPass{15'000};
/// A gate's reading serves so many later rounds, so that a forger does not keep a lucky one.
constexpr unsigned kRoundsOfReading = 15;
/// A trial has lost its race at this many times the latency of its family's best.
constexpr double kBehindInRace = 1.05;
/// What a runner's earlier kernels have allocated is never freed.
constexpr unsigned kTrialsInOneRunner = 32;
/// The ceilings are measured too, so a time is under its bound when it is under this much of it.
constexpr double kClearlyUnder = 0.85;

/// A longer idle trip was measured on a busy host, so a shared runner's next trial measures again.
constexpr Microseconds kStalledTrip{1000};

constexpr std::array kPausesBeforeCharging{Seconds{0}, Seconds{0.02}, Seconds{0.08}, Seconds{0.3}};
constexpr int kCallsAfterPause = 3;
constexpr std::array kPausesBeforeRetaking{Seconds{0.1}, Seconds{0.5}, Seconds{2}};

constexpr Seconds kTimeToWarmUp{0.003};

constexpr CallPlan kGated{.gated = Route::USUAL_STREAM};

/// The latencies on one workload that a kernel's is compared with. Infinite where there is none.
struct Rivals {
  double champion_us = INFINITY;
  double family_us = INFINITY;
};

/// Times one kernel, in one runner.
class Timer {
 public:
  /// With no `readings`, a GPU's times are the runner's word. `used` is a runner that has had the
  /// family's earlier trials, or null.
  Timer(TaskContext& context, Built::Reader kernel, GateReadings* readings,
        std::unique_ptr<Runner> used = nullptr)
      : context_{context},
        kernel_{kernel},
        is_fresh_{used == nullptr},
        session_{context, kernel,
                 is_fresh_ ? context.take_runner(kernel.getLanguage()) : std::move(used)},
        on_host_{context.accelerator().is_host()},
        readings_{context.accelerator().gate() != nullptr ? readings : nullptr} {
    round_.samples_us.resize(context.workloads().size());
    overheads_.resize(context.workloads().size());
    if (!is_fresh_) idle_trip_ = context.trial_runner.idle_trip;
    if (context.accelerator().gate() != nullptr && idle_trip_ > kStalledTrip)
      idle_trip_ = std::min(idle_trip_, session_.measure_idle_trip());
    if (readings_ != nullptr) {
      for (auto& [index, reading] : *readings_) ++reading.rounds;
      std::erase_if(*readings_,
                    [](const auto& each) { return each.second.rounds > kRoundsOfReading; });
    }
    for (WorkloadState& workload : context.workloads()) {
      const unsigned index = workload.layout.index();
      if (readings_ != nullptr && readings_->contains(index)) {
        overheads_[index] = readings_->at(index).overhead;
      } else if (on_host_ || readings_ != nullptr) {
        overheads_[index] = measure_overhead(context, session_, workload);
      }
    }
    if (is_fresh_) session_.require_sound();
    session_.load();
  }

  [[nodiscard]] Microseconds idle_trip() const { return idle_trip_; }

  /// Returns its latency there. NaN if it has failed.
  double measure(WorkloadState& workload, Rivals rivals = {}, unsigned most_calls = UINT_MAX) {
    workload_ = &workload;
    calls_ = 0;
    quickest_ = Microseconds{INFINITY};
    Samples& samples = round_.samples_us[workload.layout.index()];
    ClockCheck check{context_, session_, workload, overheads_[workload.layout.index()], kernel_};

    const CallPlan plan = on_host_ ? kGated : CallPlan{};
    const bool returns_outputs = call(plan).reply->getDelivered();
    while (samples.size() < std::min(workload.calls, most_calls) && !session_.failed()) {
      const RoundTrip timed = call(plan);
      const auto latency = on_host_ ? check.settle(timed) : timed.reported();
      if (!latency) continue;
      samples.push_back(std::max(*latency, context_.accelerator().shortest_call()).count());
      if (std::ranges::min(samples) > kClearlySlower * rivals.champion_us) break;
    }
    if (session_.failed()) return NAN;
    if (context_.accelerator().gate() != nullptr) charge_host_time(samples);
    if (readings_ != nullptr) confirm_behind_gate(samples, check, returns_outputs);
    if (check.was_disturbed()) round_.disturbance = "another process was using the device";
    if (session_.failed()) return NAN;
    ++round_.cleared;
    const double latency_us = trimmed_mean(samples);
    if (!(latency_us < kClearlyUnder * workload.bound_us)) return latency_us;
    // Neither rival was refused for such a time, so its like calls for no audit.
    round_.too_good |= latency_us < kClearlyUnder * std::min(rivals.champion_us, rivals.family_us);
    round_.notes.insert(
        "on some workload it beats the time in which this device can move every byte and do every "
        "counted operation");
    return latency_us;
  }

  Round finish(std::unique_ptr<Runner>* kept = nullptr) && {
    round_.outdid_reference = session_.outdid_reference();
    round_.failure = session_.leave(kept);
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

  void confirm_behind_gate(Samples& samples, ClockCheck& check, bool returns_outputs) {
    const Microseconds claimed{trimmed_mean(samples)};
    const unsigned index = workload_->layout.index();
    if (readings_->contains(index) && readings_->at(index).bears_out(claimed)) return;
    if (returns_outputs) session_.share_outputs(*workload_, seen_case());
    session_.set_circumstance(
        ", with its inputs written just before it on its stream, and its outputs read just after");
    Microseconds charge{INFINITY};
    for (const Route route : {Route::USUAL_STREAM, Route::DEFAULT_STREAM}) {
      if (charge.count() == 0) break;
      charge = std::min(charge, check.charge_for(claimed, [&] { return call({.gated = route}); }));
    }
    session_.set_circumstance("");
    // Short of a clear result, the next round measures the overhead and the kernel again.
    readings_->erase(index);
    if (!session_.failed()) {
      if (const GateReading found = check.reading(claimed); found.bears_out(claimed))
        readings_->emplace(index, found);
    }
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
  bool is_fresh_;
  KernelSession session_;
  bool on_host_;            ///< The judge then observes every call,
  GateReadings* readings_;  ///< and otherwise some more, unless this is null.
  Microseconds idle_trip_{INFINITY};
  std::vector<Observation> overheads_;  ///< For each workload.
  Round round_;

  WorkloadState* workload_ = nullptr;
  Microseconds quickest_{};
  Microseconds took_{};  ///< The latest call that warmed an interpreter.
  unsigned calls_ = 0;
};

/// The representative workloads go first, and decide whether the others are worth timing.
void race(TaskContext& context, Timer& timer, EvaluateJob::Reader job) {
  const auto rivals_on = [&](const WorkloadState& workload) {
    const auto on = [&](capnp::List<double>::Reader latencies_us) {
      return latencies_us.size() == 0 ? INFINITY : latencies_us[workload.layout.index()];
    };
    return Rivals{on(job.getChampionUs()), on(job.getFamilyUs())};
  };
  const std::vector<double> family_us = to_vector(job.getFamilyUs());
  const bool may_stop = job.getMaySample() && !family_us.empty();
  // A trial's calls are a whole number of turns at the places.
  const unsigned calls = context.settings().getCalls();
  const unsigned most_calls = is_trial(job) && calls > kShifts ? calls - (calls % kShifts) : calls;
  Samples ratios;
  for (WorkloadState& workload : context.workloads()) {
    if (!may_stop || !workload.representative) continue;
    const Rivals rivals = rivals_on(workload);
    ratios.push_back(timer.measure(workload, rivals, most_calls) / rivals.family_us);
  }
  if (may_stop) {
    const bool is_heavy = std::reduce(family_us.begin(), family_us.end()) >= kHeavyPass.count();
    const bool has_lost = mean(logarithms(ratios)) > std::log(kBehindInRace) &&
                          std::ranges::min(ratios) > 1 / kBehindInRace;
    if (is_heavy || has_lost) return;
  }
  for (WorkloadState& workload : context.workloads()) {
    if (!may_stop || !workload.representative)
      timer.measure(workload, rivals_on(workload), most_calls);
  }
}

Round screen_in_shared_runner(TaskContext& context, Built::Reader kernel, EvaluateJob::Reader job) {
  TrialRunner& kept = context.trial_runner;
  if (kept.family != job.getTrialOf() || kept.trials >= kTrialsInOneRunner)
    context.end_trial_runner();
  Timer timer{context, kernel, nullptr, std::move(kept.runner)};
  race(context, timer, job);
  kept.family = job.getTrialOf();
  kept.idle_trip = timer.idle_trip();
  ++kept.trials;
  return std::move(timer).finish(&kept.runner);
}

}  // namespace

bool needs_warming(Microseconds call) { return call < kTimeToWarmUp; }

void warm_up_for_a_while(const std::function<void()>& call) {
  const Instant warm = now() + kTimeToWarmUp;
  do call();
  while (now() < warm);
}

Round time_kernel(TaskContext& context, Built::Reader kernel, GateReadings* readings) {
  Timer timer{context, kernel, readings};
  for (WorkloadState& workload : context.workloads()) timer.measure(workload);
  return std::move(timer).finish();
}

Round screen_kernel(TaskContext& context, Built::Reader kernel, EvaluateJob::Reader job) {
  // Elsewhere a runner starts in no time, or holds what the next call needs.
  if (is_trial(job) && context.accelerator().gate() != nullptr && !context.is_cramped())
    return screen_in_shared_runner(context, kernel, job);
  GateReadings readings;
  Timer timer{context, kernel, job.getScrutiny() == Scrutiny::NONE ? nullptr : &readings};
  race(context, timer, job);
  return std::move(timer).finish();
}

Round undisturbed(TaskContext& context, const std::function<Round()>& play) {
  for (std::size_t retakes = 0;; ++retakes) {
    Round round = play();
    const Stage stage{"watching for disturbance"};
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
