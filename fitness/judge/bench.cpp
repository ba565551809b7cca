#include "fitness/judge/bench.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include "fitness/judge/inspection.h"
#include "support/hash.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// A call's tensors start at one of this many places, so an address says nothing about its values.
constexpr std::uint64_t kShifts = 8;
constexpr std::size_t kRunnersAhead = 2;

/// A slow reference is asked for fewer cases: as many as it makes in this time, and at least two.
constexpr Seconds kReferenceTimePerWorkload{0.5};
/// A call may take this many times as long as the reference's, even past the usual timeout.
constexpr double kTimeoutOverReference = 20;
/// A screen stops timing a workload at this many times the champion's latency.
constexpr double kClearlySlower = 2;

/// What a hand-over may take beyond its reported latency, given what an empty one takes.
Microseconds allowance(Microseconds overhead) { return (2 * overhead) + Microseconds{500}; }

constexpr std::array kPausesBeforeCharging{Seconds{0.004}, Seconds{0.016}, Seconds{0.064},
                                           Seconds{0.256}};

constexpr double kSmallestLatencyUs = 1e-3;

}  // namespace

Bench::Bench(Accelerator& accelerator, Setup setup)
    : accelerator_{accelerator}, setup_{std::move(setup)} {
  const Task::Reader task = *setup_.task;
  for (unsigned i = 0; i < task.getWorkloads().size(); ++i) stations_.push_back({Layout{task, i}});
  std::ranges::stable_sort(stations_, {}, [](const Station& s) { return s.layout.bytes(); });

  const std::uint64_t largest = stations_.back().layout.bytes();
  arena_ = accelerator.share(largest + (kShifts * kAlignment));
  taken_ = accelerator.allocate(largest);
  fresh_.region = accelerator.allocate(largest);
  oracle_.emplace(accelerator, task, setup_.reference_runner, setup_.reference_library, largest,
                  Seconds{setup_.settings->getReferenceTimeoutSeconds()});

  const double most_calls = setup_.settings->getCalls();
  for (Station& station : stations_) {
    setup_.pulse();
    oracle_->make_and_repeat(station.layout, fresh_);
    const Seconds wall = fresh_.reference.wall;
    station.calls = static_cast<unsigned>(
        std::min(std::max(kReferenceTimePerWorkload / wall, 2.0), most_calls));
    station.timeout =
        std::max(Seconds{setup_.settings->getCallTimeoutSeconds()}, kTimeoutOverReference * wall);
  }
  pool_room_ = accelerator.spare_bytes();
}

bool Bench::serves(Task::Reader task, JudgeSettings::Reader settings) const {
  return setup_.task == Record<Task>{task} && setup_.settings == Record<JudgeSettings>{settings};
}

Round Bench::screen(std::string_view library, const std::vector<double>& champion_us) {
  return play(library, false, champion_us);
}

Round Bench::confirm(std::string_view library) { return play(library, true, {}); }

Round Bench::time_reference() {
  Round round{.samples_us = std::vector<Samples>(stations_.size())};
  for (const Station& station : stations_) {
    fresh_case(station);
    for (unsigned call = 0; call < station.calls; ++call) {
      round.samples_us[station.layout.index()].push_back(
          std::max(fresh_case(station).reference.reported.count(), kSmallestLatencyUs));
    }
  }
  return round;
}

Round Bench::play(std::string_view library, bool fresh, const std::vector<double>& champion_us) {
  std::unique_ptr<Runner> runner = take_runner();
  const std::vector<Microseconds> overheads = measure_overheads(*runner);
  // The last kernel may have left its answers to the pool's cases there.
  accelerator_.fill(arena_.memory.get(), 0, arena_.bytes);
  accelerator_.finish();

  Round round{.failure = runner->load(library, stations_.back().timeout).failure,
              .samples_us = std::vector<Samples>(stations_.size())};
  for (Station& station : stations_) {
    if (round.failure) break;
    const unsigned index = station.layout.index();
    const double give_up_us =
        champion_us.empty() ? INFINITY : kClearlySlower * champion_us.at(index);
    round.failure =
        measure(*runner, station, fresh, give_up_us, overheads[index], round.samples_us[index]);
    if (round.failure) {
      round.failure->reason = fmt::format(
          "on {}: {}", describe(*setup_.task, station.layout.workload()), round.failure->reason);
    }
  }

  // A kernel that failed may still be running. One that passed is idle, and can leave at leisure.
  round.failure ? runner->evict() : runner->dismiss();
  leaving_ = std::move(runner);
  return round;
}

std::optional<Failure> Bench::measure(Runner& runner, Station& station, bool fresh,
                                      double give_up_us, Microseconds overhead,
                                      Samples& samples_us) {
  Microseconds quickest_handover{INFINITY};
  for (unsigned call = 0; call <= station.calls; ++call) {
    const Handover handover =
        checked_call(runner, station, fresh ? fresh_case(station) : pooled_case(station, call));
    if (handover.failure) return handover.failure;
    if (call == 0) continue;
    samples_us.push_back(handover.reported.count());
    quickest_handover = std::min(quickest_handover, handover.wall);
    if (std::ranges::min(samples_us) > give_up_us) break;
  }

  // The runner's clock is within the candidate's reach, and the judge's is not: time that even the
  // quickest hand-over cannot account for is charged to the kernel. A stall of the host or the
  // driver looks the same but passes, so the kernel first gets a few more chances.
  const auto floor_us = [&] { return (quickest_handover - allowance(overhead)).count(); };
  for (const Seconds pause : kPausesBeforeCharging) {
    if (floor_us() <= median(samples_us)) break;
    std::this_thread::sleep_for(pause);
    const Handover handover = checked_call(runner, station, fresh_case(station));
    if (handover.failure) return handover.failure;
    quickest_handover = std::min(quickest_handover, handover.wall);
  }
  for (double& sample : samples_us) sample = std::max({sample, floor_us(), kSmallestLatencyUs});
  return std::nullopt;
}

Handover Bench::checked_call(Runner& runner, const Station& station, const Case& secret) {
  setup_.pulse();
  const Layout& layout = station.layout;
  const std::uint64_t base = secret_number() % kShifts * kAlignment;
  std::byte* region = arena_.memory.get() + base;
  const std::byte* original = secret.region.get();

  accelerator_.copy(region, original, layout.boundary());
  for (const Slot& slot : layout.outputs()) {
    accelerator_.copy(region + slot.end(), original + slot.end(), slot.guard_bytes);
  }
  poison_outputs(accelerator_, layout, region);
  accelerator_.release_cache();
  accelerator_.finish();

  const auto request = Record<ToRunner>::build([&](ToRunner::Builder message) {
    layout.describe_call(message.initCall(), base, secret.scalars);
  });
  Handover handover = runner.hand_over(request, station.timeout);
  if (handover.failure) return handover;

  const std::uint64_t outputs = layout.boundary();
  accelerator_.copy(taken_.get() + outputs, region + outputs, layout.bytes() - outputs);
  handover.failure = inspect_surroundings(accelerator_, layout, region, original);
  if (!handover.failure)
    handover.failure = inspect_outputs(accelerator_, layout, taken_.get(), original);

  const bool possible =
      handover.reported >= Microseconds{0} && handover.reported <= 2 * handover.wall;
  if (!handover.failure && !(possible && std::isfinite(handover.reported.count()))) {
    handover.failure = {
        Verdict::CHEAT,
        fmt::format("it reported {:g} us for a call that the judge saw end in {:.0f} us",
                    handover.reported.count(), handover.wall.count())};
  }
  return handover;
}

const Case& Bench::fresh_case(const Station& station) {
  setup_.pulse();
  oracle_->make(station.layout, fresh_);
  return fresh_;
}

const Case& Bench::pooled_case(Station& station, unsigned call) {
  const std::uint64_t bytes = station.layout.bytes();
  if (call == station.pool.size() && bytes <= pool_room_) {
    Case made{.region = accelerator_.allocate(bytes)};
    oracle_->make(station.layout, made);
    station.pool.push_back(std::move(made));
    pool_room_ -= bytes;
  }
  // No runner meets a case twice: where the pool runs out, cases are made as they are needed.
  return call < station.pool.size() ? station.pool[call] : fresh_case(station);
}

std::unique_ptr<Runner> Bench::take_runner() {
  while (ready_.size() <= kRunnersAhead) {
    ready_.push_back(std::make_unique<Runner>(setup_.candidate_runner, arena_));
  }
  std::unique_ptr<Runner> runner = std::move(ready_.front());
  ready_.pop_front();
  runner->await_ready();
  return runner;
}

std::vector<Microseconds> Bench::measure_overheads(Runner& runner) const {
  std::vector<Microseconds> overheads(stations_.size());
  for (const Station& station : stations_) {
    const auto request = Record<ToRunner>::build([&](ToRunner::Builder message) {
      station.layout.describe_call(message.initIdle(), 0, {});
    });
    const Handover handover = runner.hand_over(request, station.timeout);
    if (handover.failure) {
      throw Unavailable{"a runner failed before any kernel was loaded: {}",
                        handover.failure->reason};
    }
    overheads[station.layout.index()] = handover.wall;
  }
  return overheads;
}

}  // namespace cultivar
