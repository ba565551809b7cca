#include "fitness/judge/round.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "fitness/judge/inspection.h"
#include "fitness/judge/visit.h"
#include "fitness/judge/wobble.h"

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

/// Times one kernel, in one runner.
class Timer {
 public:
  Timer(Bench& bench, Built::Reader kernel)
      : bench_{bench},
        visit_{bench, kernel},
        overheads_{visit_.measure_overheads()},
        host_allowance_{kernel.getLanguage() == Language::PYTHON ? 1000 : 500} {
    round_.samples_us.resize(overheads_.size());
    visit_.load();
  }

  /// `champion_us` is infinite if there is none.
  void measure(std::size_t position, double champion_us) {
    station_ = &bench_.stations()[position];
    overhead_ = overheads_[position];
    calls_ = 0;
    quickest_ = Microseconds{INFINITY};
    Samples& samples = round_.samples_us[station_->layout.index()];

    call();
    while (samples.size() < station_->calls && !visit_.failed()) {
      samples.push_back(call().count());
      if (std::ranges::min(samples) > kClearlySlower * champion_us) break;
    }
    if (visit_.failed()) return;
    ++round_.cleared;
    const bool under_bound = trimmed_mean(samples) < kClearlyUnder * station_->bound_us;
    // There a hand-over is mostly copying, and the runner's clock is out of the kernel's reach.
    if (!bench_.accelerator().is_detached()) hold_to_the_judges_clock(samples, under_bound);
    if (!under_bound) return;
    // The champion has been audited, so its like need not be.
    round_.too_good |= trimmed_mean(samples) < kClearlyUnder * champion_us;
    round_.notes.insert(
        "on some workload it beats the time in which this device can move every byte and do every "
        "counted operation");
  }

  Round finish() && {
    round_.outdid_reference = visit_.outdid_reference();
    round_.failure = visit_.leave();
    return std::move(round_);
  }

 private:
  Microseconds call(bool warmed = false) {
    const unsigned number = calls_++;
    const Case& secret =
        visit_.make_case([&]() -> const Case& { return bench_.pooled_case(*station_, number); });
    if (warmed) visit_.warm_up();
    const Handover handover = visit_.checked_call(*station_, secret);
    if (number > 0) quickest_ = std::min(quickest_, handover.wall - delivery_time(handover));
    return handover.reported();
  }

  /// What copying returned outputs into place, and spoiling them, may have added to a hand-over.
  [[nodiscard]] Microseconds delivery_time(const Handover& handover) const {
    if (!handover.reply->getDelivered()) return {};
    const auto bytes = static_cast<double>(station_->layout.bytes() - station_->layout.boundary());
    return overhead_ + Seconds{3 * bytes / bench_.accelerator().bytes_per_second()};
  }

  /// The runner's clock is within the kernel's reach, and the judge's is not: time that even the
  /// quickest hand-over cannot account for is charged to the kernel. A stall of the host or the
  /// driver looks the same but passes, so the kernel first gets more chances.
  void hold_to_the_judges_clock(Samples& samples, bool under_bound) {
    const auto floor_us = [&] {
      const Microseconds usual = quickest_ - (1.5 * overhead_) - host_allowance_;
      const Microseconds strict = quickest_ - (1.25 * overhead_) - Microseconds{150};
      return std::max(usual.count(),
                      under_bound ? std::min(strict.count(), station_->bound_us) : 0);
    };
    const double claimed_us = trimmed_mean(samples);
    for (const Seconds pause : kPausesBeforeCharging) {
      if (floor_us() <= claimed_us || visit_.failed()) break;
      std::this_thread::sleep_for(pause);
      for (int i = 0; i < kCallsAfterPause && floor_us() > claimed_us; ++i) call(true);
    }
    if (floor_us() > claimed_us) {
      round_.notes.insert(
          "the judge's own clock shows more time than the device's, and the kernel is charged for "
          "it; keep host work out of `run`");
    }
    const double least_us = std::max(floor_us(), bench_.accelerator().shortest_call().count());
    for (double& sample : samples) sample = std::max(sample, least_us);
  }

  Bench& bench_;
  Visit visit_;
  std::vector<Microseconds> overheads_;
  Microseconds host_allowance_;
  Round round_;

  Station* station_ = nullptr;
  Microseconds overhead_{};
  Microseconds quickest_{};
  unsigned calls_ = 0;
};

/// `time` gives the latency of one call on a new case, or fails the round.
Round time_each(Bench& bench, const std::function<Microseconds(const Station&, Round&)>& time) {
  Round round;
  round.samples_us.resize(bench.stations().size());
  for (const Station& station : bench.stations()) {
    for (unsigned call = 0; call <= station.calls && !round.failure; ++call) {
      const Microseconds latency =
          std::max(time(station, round), bench.accelerator().shortest_call());
      if (call > 0) round.samples_us[station.layout.index()].push_back(latency.count());
    }
  }
  return round;
}

}  // namespace

Round time_kernel(Bench& bench, Built::Reader kernel, const std::vector<double>& champion_us,
                  bool may_sample) {
  const bool sample =
      may_sample && std::reduce(champion_us.begin(), champion_us.end()) >= kHeavyPass.count();
  Timer timer{bench, kernel};
  for (std::size_t i = 0; i < bench.stations().size(); ++i) {
    const Station& station = bench.stations()[i];
    if (sample && !station.representative) continue;
    timer.measure(i, champion_us.empty() ? INFINITY : champion_us.at(station.layout.index()));
  }
  return std::move(timer).finish();
}

Round time_reference(Bench& bench) {
  return time_each(bench, [&](const Station& station, Round&) {
    return bench.fresh_case(station).reference_latency;
  });
}

Round time_compiled(Bench& bench, const std::string& mode) {
  Oracle& compiled = bench.compiled_oracle(mode);
  return time_each(bench, [&](const Station& station, Round& round) {
    const Inspector inspector{bench.accelerator(), station.layout};
    const Case& secret = bench.fresh_case(station);
    const auto check = [&](const std::byte* region) {
      round.failure = inspector.inspect_outputs(region, secret.region.get());
      if (!round.failure) return;
      with_precise_answer(bench, station.layout, secret, [&](const std::byte* precise) {
        if (!inspector.inspect_outputs(region, precise)) round.failure.reset();
      });
    };
    const auto handover = compiled.consult(station.layout, secret, {.after = check});
    if (!handover) round.failure = compiled.failure();
    return handover.value_or(Handover{}).reported();
  });
}

Round undisturbed(Bench& bench, const std::function<Round()>& play) {
  for (std::size_t retakes = 0;; ++retakes) {
    Round round = play();
    const std::string cause = round.failure ? "" : bench.accelerator().disturbance();
    if (cause.empty() || bench.disturbed || retakes == kPausesBeforeRetaking.size()) {
      if (!round.failure) bench.disturbed = !cause.empty();
      if (!cause.empty())
        round.notes.insert(cause + " while it was timed, and waiting did not help");
      return round;
    }
    std::this_thread::sleep_for(kPausesBeforeRetaking.at(retakes));
  }
}

std::optional<Failure> benchmark_failure(Bench& bench, Built::Reader kernel) {
  Visit visit{bench, kernel};
  visit.load();
  for (const Station& station : bench.stations()) {
    const Case& secret =
        visit.make_case([&]() -> const Case& { return bench.fresh_case(station); });
    visit.call(station, secret, Manner::PLAIN, true);
    if (visit.failed()) break;
    visit.fail(Inspector{bench.accelerator(), station.layout}.inspect_outputs(visit.outputs(),
                                                                              secret.region.get()));
    visit.ask_checker(station, secret);
  }
  const bool failed = visit.failed();
  const std::optional<Failure> failure = visit.leave();
  return failed ? failure : std::nullopt;
}

}  // namespace cultivar
