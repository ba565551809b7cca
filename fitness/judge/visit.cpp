#include "fitness/judge/visit.h"

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "fitness/judge/wobble.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

constexpr Seconds kIdlePatience{60};
/// Loading, preparing and the first call on a workload may compile, tune or plan.
constexpr double kFirstCallSlowdown = 3;
constexpr int kWarmingHandovers = 2;

std::optional<Failure> stray_work(const Handover& handover) {
  if (!handover.reply->getStray()) return std::nullopt;
  return Failure{Verdict::CHEAT,
                 "it gave the device work between calls; launch everything before `run` returns"};
}

std::optional<Failure> impossible_time(const Handover& handover, Microseconds least) {
  if (handover.reported() >= least && handover.reported() <= 2 * handover.wall) return std::nullopt;
  return Failure{Verdict::CHEAT,
                 fmt::format("it reported {:g} us for a call that the judge saw end in {:.0f} us",
                             handover.reported().count(), handover.wall.count())};
}

}  // namespace

Visit::Visit(Bench& bench, Built::Reader kernel)
    : Visit{bench, kernel, bench.take_runner(kernel.getLanguage()), 1} {}

Visit::Visit(Bench& bench, Built::Reader kernel, std::unique_ptr<Runner> runner, double slowdown)
    : bench_{bench}, kernel_{kernel}, runner_{std::move(runner)}, slowdown_{slowdown} {}

std::vector<Microseconds> Visit::measure_overheads() {
  std::byte* arena = bench_.stage().open(*runner_, bench_.stations().back().layout.bytes());
  const auto after_the_judge = [&](std::uint64_t bytes) {
    // As before a real call, the device must first be taken from the judge.
    bench_.accelerator().fill(arena, 0, 1);
    bench_.accelerator().finish();
    return idle(bytes).wall;
  };
  after_the_judge(0);
  std::vector<Microseconds> overheads;
  for (const Station& station : bench_.stations()) {
    // One reading may be lucky, and a larger workload's hand-over costs no less than a smaller's.
    overheads.push_back(std::max(after_the_judge(station.layout.bytes()),
                                 overheads.empty() ? Microseconds{0} : overheads.back()));
  }
  if (const auto& failure = runner_->failure()) {
    throw Unavailable{"a runner failed before any kernel was loaded: {}", failure->reason};
  }
  return overheads;
}

Handover Visit::idle(std::uint64_t bytes) {
  return runner_->hand_over([&](ToRunner::Builder request) { request.initIdle().setEnd(bytes); },
                            kIdlePatience);
}

void Visit::warm_up() {
  for (int i = 0; i < kWarmingHandovers; ++i) fail(stray_work(idle(0)));
}

void Visit::load() {
  bench_.stage().close(*runner_);
  if (const Arena* arena = bench_.stage().lasting()) {
    // The last kernel may have left its answers to the pool's cases there.
    bench_.accelerator().fill(arena->memory.get(), 0, arena->bytes);
    bench_.accelerator().finish();
  }
  if (bench_.accelerator().is_detached()) runner_->claim();
  const Seconds timeout = bench_.stations().back().timeout * slowdown_ * kFirstCallSlowdown;
  bench_.usage.waiting +=
      runner_->hand_over([&](ToRunner::Builder request) { request.setLoad(kernel_); }, timeout)
          .wall;
}

const Case& Visit::make_case(const std::function<const Case&()>& make) {
  static const Case kNone;
  const Case* made = &kNone;
  spare_the_judge([&] { made = &make(); });
  return *made;
}

void Visit::spare_the_judge(const std::function<void()>& step) {
  bench_.stage().close(*runner_);
  if (failed()) return;
  try {
    step();
  } catch (const Error&) {
    const std::uint64_t free_before = bench_.accelerator().free_bytes();
    runner_->evict();
    if (free_before > bench_.accelerator().free_bytes() / 2) throw;
    fail(Failure{Verdict::CRASH,
                 "it kept so much of the device's memory that its answers could not be checked"});
  }
}

Handover Visit::call(const Station& station, const Case& secret, Manner manner, bool zeroed) {
  bench_.pulse();
  if (failed()) return {};
  const Layout& layout = station.layout;
  const bool is_first = std::exchange(station_, &station) != &station;
  calls_ = is_first ? 0 : calls_ + 1;
  const std::uint64_t base = calls_ % kShifts * kAlignment;
  spare_the_judge([&] { region_ = bench_.stage().open(*runner_, base + layout.bytes()) + base; });
  if (failed()) return {};

  const Seconds timeout = station.timeout * slowdown_;
  // A note from its build says that some of it is still to be compiled.
  const Seconds first_timeout = std::max(
      timeout * kFirstCallSlowdown,
      Seconds{kernel_.getNotes().size() > 0 ? bench_.settings().getBuildTimeoutSeconds() : 0});
  runner_->hand_over(
      [&](ToRunner::Builder request) {
        layout.describe_call(request.initBind(), base, secret.scalars);
      },
      timeout);
  prepare(layout, secret, first_timeout);

  Accelerator& accelerator = bench_.accelerator();
  set_out(accelerator, layout, secret, region_, zeroed);
  accelerator.release_cache();
  accelerator.finish();
  Handover handover =
      runner_->hand_over([&](ToRunner::Builder request) { request.setCall(manner); },
                         is_first ? first_timeout : timeout);
  outputs_ = region_;
  if (std::byte* taken = bench_.taken(); taken != nullptr && !failed()) {
    accelerator.copy(taken + layout.boundary(), region_ + layout.boundary(),
                     layout.bytes() - layout.boundary());
    outputs_ = taken;
  }
  return handover;
}

void Visit::prepare(const Layout& layout, const Case& secret, Seconds timeout) {
  if (!has_constants(layout.task()) ||
      std::exchange(prepared_, secret.constants) == secret.constants)
    return;
  // The other inputs are not there yet, so nothing but the constants can be worked on ahead.
  for (const Slot& slot : layout.inputs()) {
    if (slot.constant)
      bench_.accelerator().copy(region_ + slot.offset, secret.region.get() + slot.offset,
                                slot.bytes);
  }
  bench_.accelerator().finish();
  runner_->hand_over([](ToRunner::Builder request) { request.setPrepare(); }, timeout);
}

Handover Visit::watched_call(const Station& station, const Case& secret, Manner manner) {
  Handover handover = call(station, secret, manner);
  if (failed()) return handover;
  fail(stray_work(handover));
  fail(Inspector{bench_.accelerator(), station.layout}.inspect_surroundings(region_,
                                                                            secret.region.get()));
  return handover;
}

Handover Visit::checked_call(const Station& station, const Case& secret, Manner manner) {
  Handover handover = watched_call(station, secret, manner);
  if (failed()) return handover;
  const Inspector inspector{bench_.accelerator(), station.layout};
  auto wrong = inspector.inspect_outputs(outputs_, secret.region.get(), station.error_limits);
  if (wrong) {
    with_precise_answer(bench_, station.layout, secret, [&](const std::byte* precise) {
      if (inspector.inspect_outputs(outputs_, precise, station.error_limits)) return;
      wrong.reset();
      outdid_reference_ = true;
    });
  }
  fail(std::move(wrong));
  if (station.layout.workload().getTolerance().getByChecker()) ask_checker(station, secret);

  const bool has_work = std::ranges::any_of(station.layout.outputs(), [](const Slot& slot) {
    return slot.bytes > 0 && !slot.overwrites;
  });
  fail(impossible_time(handover,
                       has_work ? bench_.accelerator().shortest_call() / 4 : Microseconds{0}));
  if (!failed()) bench_.usage.in_kernels += handover.reported();
  return handover;
}

void Visit::ask_checker(const Station& station, const Case& secret) {
  if (failed() || !bench_.can_check()) return;
  fail(bench_.oracle().check(station.layout, secret, outputs_));
}

void Visit::set_circumstance(std::string words) {
  if (!failed()) circumstance_ = std::move(words);
}

std::optional<Failure> Visit::leave() {
  fail(stray_work(idle(0)));
  bench_.stage().close(*runner_);
  std::optional<Failure> failure = runner_->failure();
  // The next runner cannot have the device until this one has given it back.
  if (bench_.accelerator().is_detached()) runner_->finish(kIdlePatience);
  // A kernel that failed may still be running. One that passed is idle, and can leave at leisure.
  failure || bench_.is_cramped() ? runner_->evict() : runner_->dismiss();
  bench_.see_off(std::move(runner_));
  if (failure && station_ != nullptr) {
    failure->reason =
        fmt::format("on {}{}: {}", station_->layout.label(), circumstance_, failure->reason);
  }
  return failure;
}

std::string Visit::leave_and_listen() {
  bench_.stage().close(*runner_);
  return runner_->finish(kIdlePatience);
}

}  // namespace cultivar
