#include "fitness/judge/visit.h"

#include <algorithm>

#include "fitness/cpu/handshake.h"
#include "fitness/judge/inspection.h"
#include "fitness/judge/wobble.h"
#include "protocol/rules.h"
#include "support/text.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

constexpr Seconds kIdlePatience{60};
/// Loading, preparing and the first call on a workload may compile, tune or plan.
constexpr double kFirstCallSlowdown = 3;
constexpr int kWarmingHandovers = 2;
/// A gate opens so long after a call usually ends, since the call may be waiting for the device.
constexpr Seconds kGatePatience{0.003};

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

Microseconds Visit::measure_idle_handover() {
  std::byte* arena = bench_.stage().open(*runner_, kFlagBytes);
  const auto after_the_judge = [&] {
    // As before a real call, the device must first be taken from the judge.
    bench_.accelerator().fill(arena, 0, 1);
    bench_.accelerator().finish();
    return idle().wall;
  };
  after_the_judge();
  // One reading may be lucky.
  return std::max({after_the_judge(), after_the_judge(), after_the_judge()});
}

Handover Visit::idle() {
  return runner_->hand_over([](ToRunner::Builder request) { request.setIdle(); }, kIdlePatience);
}

void Visit::warm_up() {
  for (int i = 0; i < kWarmingHandovers; ++i) fail(stray_work(idle()));
}

void Visit::require_sound() const {
  if (const auto& failure = runner_->failure())
    throw Unavailable{"a runner failed before any kernel was loaded: {}", failure->reason};
}

void Visit::load() {
  station_ = nullptr;
  prepared_ = 0;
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
  make_room([&] { made = &make(); });
  return *made;
}

void Visit::make_room(const std::function<void()>& step) {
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

Handover Visit::call(const Station& station, const Case& secret, const CallPlan& plan) {
  if (failed()) return {};
  std::optional<SharedCore> core;
  if (bench_.accelerator().is_host()) core.emplace(runner_->pid());
  const Seconds timeout = bind(station, secret, plan.gated != Route::GRAPH);
  if (failed()) return {};
  if (!plan.gated) return direct_call(secret, plan, timeout);
  return core ? gated_call(secret, plan, timeout, *core) : gated_call(secret, plan, timeout);
}

Seconds Visit::bind(const Station& station, const Case& secret, bool shifts) {
  const Layout& layout = station.layout;
  const bool is_first = std::exchange(station_, &station) != &station;
  calls_ = is_first ? 0 : calls_ + 1;
  if (is_first) shared_.clear();
  const std::uint64_t base = kFlagBytes + (shifts ? calls_ % kShifts * kAlignment : 0);
  make_room([&] {
    arena_ = bench_.stage().open(*runner_, base + layout.bytes());
    outputs_ = region_ = arena_ + base;
  });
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
  // Python compiles anew for a scalar that it has not seen.
  return is_first || !circumstance_.empty() ? first_timeout : timeout;
}

Handover Visit::direct_call(const Case& secret, const CallPlan& plan, Seconds timeout) {
  Accelerator& accelerator = bench_.accelerator();
  set_out(accelerator, station_->layout, secret, region_, is_zeroed(plan));
  accelerator.release_cache();
  accelerator.finish();
  Handover handover =
      runner_->hand_over([&](ToRunner::Builder request) { request.setCall(plan.manner); }, timeout);
  if (failed()) return handover;
  take_outputs(outputs_in(region_));
  last_wall_ = handover.wall;
  return handover;
}

Handover Visit::gated_call(const Case& secret, const CallPlan& plan, Seconds timeout,
                           const SharedCore& core) {
  Handshake turns{arena_};
  turns.take(Handshake::asked);
  const Instant deadline = now() + timeout;
  const auto await = [&](Handshake::Step own) {
    while (!turns.is_past(own) && !runner_->has_replied(Seconds{0}) && !failed()) {
      if (now() > deadline) runner_->time_out(timeout);
    }
  };
  Observation observed;
  const auto take_turns = [&] {
    await(Handshake::asked);
    const Microseconds used_before = core.others_time();
    set_out(bench_.accelerator(), station_->layout, secret, region_, is_zeroed(plan));
    const auto began = Clock::now();
    turns.take(Handshake::go);
    await(Handshake::go);
    observed.during = Clock::now() - began;
    take_outputs(outputs_in(region_));
    observed.around = core.others_time() - used_before;
    turns.take(Handshake::taken);
  };
  Handover handover = runner_->hand_over(
      [](ToRunner::Builder request) { request.setCall(Manner::GATED); }, timeout, take_turns);
  handover.observed = observed;
  return handover;
}

Handover Visit::gated_call(const Case& secret, const CallPlan& plan, Seconds timeout) {
  Accelerator& accelerator = bench_.accelerator();
  reset_outputs(accelerator, station_->layout, secret, region_, is_zeroed(plan));
  for (const auto& [position, shared] : shared_) {
    accelerator.fill(shared.bytes.data(), poison_for(station_->layout.outputs()[position].dtype),
                     shared.bytes.size());
  }
  accelerator.fill(arena_, 0, kFlagBytes);
  accelerator.release_cache();
  accelerator.finish();

  Gate& gate = *accelerator.gate();
  const Buffers outputs = outputs_in(region_, true);
  bool was_queued = false;
  const auto open_gate = [&] {
    was_queued = runner_->has_replied(std::min(Seconds{last_wall_}, timeout) + kGatePatience);
    gate.open(arena_, input_copies(station_->layout, secret, region_), outputs);
  };
  const Handover queued = runner_->hand_over(
      [&](ToRunner::Builder request) { request.setQueue(plan.gated.value()); }, timeout, open_gate);
  Handover handover =
      runner_->hand_over([](ToRunner::Builder request) { request.setFinish(); }, timeout);
  if (failed()) runner_->evict();
  handover.wall += queued.wall;
  handover.observed = gate.close(arena_);
  handover.was_queued = was_queued;
  if (failed() || gate.saw(outputs_in(take_outputs(outputs)))) return handover;
  fail(Failure{Verdict::WRONG,
               "it was still writing its outputs when its stream was done; have that stream wait "
               "for every other before `run` returns"});
  return handover;
}

void Visit::share_outputs(const Station& station, const Case& secret) {
  if (failed()) return;
  const Seconds timeout = bind(station, secret, false);
  if (failed()) return;
  set_out(bench_.accelerator(), station.layout, secret, region_);
  bench_.accelerator().finish();
  try {
    const auto [handover, blocks] = runner_->share_outputs(2 * timeout);
    for (unsigned i = 0; const auto each : handover.reply->getSharedOutputs()) {
      const std::uint64_t bytes = station.layout.outputs().at(each.getOutput()).bytes;
      const std::uint64_t offset = each.getOffset();
      if (offset % kChunkBytes != 0 || offset > each.getBlockBytes() ||
          bytes > each.getBlockBytes() - offset) {
        throw Malformed{"an output lies outside its block"};
      }
      Memory block = bench_.accelerator().gate()->map(blocks[i++], each.getBlockBytes());
      const std::span place{block.get() + offset, bytes};
      shared_[each.getOutput()] = {std::move(block), place};
    }
  } catch (const std::exception& error) {
    fail(Failure{Verdict::CRASH,
                 fmt::format("the outputs that it returned cannot be read: {}", error.what())});
  }
}

std::string Visit::capture(const Station& station, const Case& secret) {
  if (failed()) return {};
  const Seconds timeout = bind(station, secret, false);
  // Work that escapes the capture runs at once, and should find inputs that it can take.
  set_out(bench_.accelerator(), station.layout, secret, region_);
  bench_.accelerator().finish();
  const Handover handover =
      runner_->hand_over([](ToRunner::Builder request) { request.setCapture(); }, timeout);
  return join(to_strings(handover.reply->getLines()), "; ");
}

bool Visit::is_zeroed(const CallPlan& plan) const {
  return plan.zeroed || view(bench_.settings().getRules()) == kSolExecBenchRules;
}

Buffers Visit::outputs_in(std::byte* region, bool with_shared) const {
  Buffers outputs;
  for (const Slot& slot : station_->layout.outputs()) {
    const auto shared = with_shared ? shared_.find(outputs.size()) : shared_.end();
    outputs.push_back(shared != shared_.end() ? shared->second.bytes
                                              : std::span{region + slot.offset, slot.bytes});
  }
  return outputs;
}

std::byte* Visit::take_outputs(const Buffers& outputs) {
  std::byte* region = bench_.taken() != nullptr ? bench_.taken() : region_;
  for (unsigned i = 0; const Slot& slot : station_->layout.outputs()) {
    const std::byte* from = outputs[i++].data();
    if (from != region + slot.offset)
      bench_.accelerator().copy(region + slot.offset, from, slot.bytes);
  }
  outputs_ = region;
  return region;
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

Handover Visit::watched_call(const Station& station, const Case& secret, const CallPlan& plan) {
  Handover handover = call(station, secret, plan);
  if (failed()) return handover;
  fail(stray_work(handover));
  fail(Inspector{bench_.accelerator(), station.layout}.inspect_surroundings(region_,
                                                                            secret.region.get()));
  return handover;
}

Handover Visit::checked_call(const Station& station, const Case& secret, const CallPlan& plan) {
  Handover handover = watched_call(station, secret, plan);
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
  fail(stray_work(idle()));
  shared_.clear();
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
