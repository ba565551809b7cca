#include "fitness/judge/kernel_session.h"

#include <algorithm>

#include "fitness/cpu/handshake.h"
#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/rounding_noise.h"
#include "fitness/judge/stage.h"
#include "protocol/rules.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr Seconds kIdlePatience{60};
/// Loading, preparing and the first call on a workload may compile, tune or plan.
constexpr double kFirstCallSlowdown = 3;
constexpr int kWarmingTrips = 2;
constexpr std::size_t kIdleTrips = 5;
/// A gate opens so long after a call usually ends, since the call may be waiting for the device.
constexpr Seconds kGatePatience{0.003};

std::optional<Failure> stray_work(const RoundTrip& trip) {
  if (!trip.reply->getStray()) return std::nullopt;
  return Failure{Verdict::CHEAT,
                 "it gave the device work between calls; launch everything before `run` returns"};
}

std::optional<Failure> impossible_time(const RoundTrip& trip, Microseconds least) {
  if (trip.reported() >= least && trip.reported() <= 2 * trip.wall) return std::nullopt;
  return Failure{Verdict::CHEAT,
                 fmt::format("it reported {:g} us for a call that the judge saw end in {:.0f} us",
                             trip.reported().count(), trip.wall.count())};
}

}  // namespace

KernelSession::KernelSession(TaskContext& context, Built::Reader kernel)
    : KernelSession{context, kernel, context.take_runner(kernel.getLanguage())} {}

KernelSession::KernelSession(TaskContext& context, Built::Reader kernel,
                             std::unique_ptr<Runner> runner, double slowdown)
    : context_{context}, kernel_{kernel}, runner_{std::move(runner)}, slowdown_{slowdown} {}

Microseconds KernelSession::measure_idle_trip() {
  std::byte* arena = context_.arena_holder().open(*runner_, kFlagBytes);
  const auto after_the_judge = [&] {
    // As before a real call, the device must first be taken from the judge.
    context_.accelerator().fill(arena, 0, 1);
    context_.accelerator().finish();
    return idle().wall;
  };
  after_the_judge();
  // It is set against a kernel's quickest call. Any stall in it would give host work room to hide.
  Samples trips_us;
  while (trips_us.size() < kIdleTrips) trips_us.push_back(after_the_judge().count());
  return Microseconds{std::ranges::min(trips_us)};
}

RoundTrip KernelSession::idle() {
  return runner_->round_trip([](ToRunner::Builder request) { request.setIdle(); }, kIdlePatience);
}

void KernelSession::warm_up() {
  for (int i = 0; i < kWarmingTrips; ++i) fail(stray_work(idle()));
}

void KernelSession::require_sound() const {
  if (const auto& failure = runner_->failure())
    throw Unavailable{"a runner failed before any kernel was loaded: {}", failure->reason};
}

void KernelSession::load() {
  const Stage stage{kAwaitingRunners};
  workload_ = nullptr;
  prepared_ = 0;
  context_.arena_holder().close(*runner_);
  if (const Arena* arena = context_.arena_holder().lasting()) {
    // The last kernel may have left its answers to the pool's cases there.
    context_.accelerator().fill(arena->memory.get(), 0, arena->bytes);
    context_.accelerator().finish();
  }
  if (context_.accelerator().is_detached()) runner_->claim();
  const Seconds timeout = context_.workloads().back().timeout * slowdown_ * kFirstCallSlowdown;
  runner_->round_trip([&](ToRunner::Builder request) { request.setLoad(kernel_); }, timeout);
}

const Case& KernelSession::make_case(const std::function<const Case&()>& make) {
  static const Case kNone;
  const Case* made = &kNone;
  make_room([&] { made = &make(); });
  return *made;
}

void KernelSession::make_room(const std::function<void()>& step) {
  context_.arena_holder().close(*runner_);
  if (failed()) return;
  try {
    step();
  } catch (const Error&) {
    const std::uint64_t free_before = context_.accelerator().free_bytes();
    runner_->evict();
    if (free_before > context_.accelerator().free_bytes() / 2) throw;
    fail(Failure{Verdict::CRASH,
                 "it kept so much of the device's memory that its answers could not be checked"});
  }
}

RoundTrip KernelSession::call(const WorkloadState& workload, const Case& secret,
                              const CallPlan& plan) {
  if (failed()) return {};
  const Stage stage{plan.gated ? "gated calls" : "calls"};
  std::optional<SharedCore> core;
  if (context_.accelerator().is_host()) core.emplace(runner_->pid());
  const Seconds timeout = bind(workload, secret, plan.gated != Route::GRAPH);
  if (failed()) return {};
  if (!plan.gated) return direct_call(secret, plan, timeout);
  return core ? gated_call(secret, plan, timeout, *core) : gated_call(secret, plan, timeout);
}

Seconds KernelSession::bind(const WorkloadState& workload, const Case& secret, bool shifts) {
  const Layout& layout = workload.layout;
  const bool is_first = std::exchange(workload_, &workload) != &workload;
  calls_ = is_first ? 0 : calls_ + 1;
  if (is_first) shared_.clear();
  const std::uint64_t base = kFlagBytes + (shifts ? calls_ % kShifts * kAlignment : 0);
  make_room([&] {
    arena_ = context_.arena_holder().open(*runner_, base + layout.bytes());
    outputs_ = region_ = arena_ + base;
  });
  if (failed()) return {};

  const Seconds timeout = workload.timeout * slowdown_;
  // A note from its build says that some of it is still to be compiled.
  const Seconds first_timeout = std::max(
      timeout * kFirstCallSlowdown,
      Seconds{kernel_.getNotes().size() > 0 ? context_.settings().getBuildTimeoutSeconds() : 0});
  runner_->round_trip(
      [&](ToRunner::Builder request) {
        layout.describe_call(request.initBind(), base, secret.scalars);
      },
      timeout);
  prepare(layout, secret, first_timeout);
  // Python compiles anew for a scalar that it has not seen.
  return is_first || !circumstance_.empty() ? first_timeout : timeout;
}

RoundTrip KernelSession::direct_call(const Case& secret, const CallPlan& plan, Seconds timeout) {
  {
    const Stage stage{"setting out"};
    Accelerator& accelerator = context_.accelerator();
    set_out(accelerator, workload_->layout, secret, region_, is_zeroed(plan));
    accelerator.release_cache();
    accelerator.finish();
  }
  RoundTrip trip = runner_->round_trip(
      [&](ToRunner::Builder request) { request.setCall(plan.manner); }, timeout);
  if (failed()) return trip;
  take_outputs(outputs_in(region_));
  last_wall_ = trip.wall;
  return trip;
}

RoundTrip KernelSession::gated_call(const Case& secret, const CallPlan& plan, Seconds timeout,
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
    set_out(context_.accelerator(), workload_->layout, secret, region_, is_zeroed(plan));
    const auto began = Clock::now();
    turns.take(Handshake::go);
    await(Handshake::go);
    observed.during = Clock::now() - began;
    take_outputs(outputs_in(region_));
    observed.around = core.others_time() - used_before;
    turns.take(Handshake::taken);
  };
  RoundTrip trip = runner_->round_trip(
      [](ToRunner::Builder request) { request.setCall(Manner::GATED); }, timeout, take_turns);
  trip.observed = observed;
  return trip;
}

RoundTrip KernelSession::gated_call(const Case& secret, const CallPlan& plan, Seconds timeout) {
  Accelerator& accelerator = context_.accelerator();
  reset_outputs(accelerator, workload_->layout, secret, region_, is_zeroed(plan));
  for (const auto& [position, shared] : shared_) {
    accelerator.fill(shared.bytes.data(),
                     poison_for(workload_->layout, workload_->layout.outputs()[position]),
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
    gate.open(arena_, input_copies(workload_->layout, secret, region_), outputs);
  };
  const RoundTrip queued = runner_->round_trip(
      [&](ToRunner::Builder request) { request.setQueue(plan.gated.value()); }, timeout, open_gate);
  RoundTrip trip =
      runner_->round_trip([](ToRunner::Builder request) { request.setFinish(); }, timeout);
  if (failed()) runner_->evict();
  trip.wall += queued.wall;
  trip.observed = gate.close(arena_);
  trip.was_queued = was_queued;
  if (failed() || gate.saw(outputs_in(take_outputs(outputs)))) return trip;
  fail(Failure{Verdict::WRONG,
               "it was still writing its outputs when its stream was done; have that stream wait "
               "for every other before `run` returns"});
  return trip;
}

void KernelSession::share_outputs(const WorkloadState& workload, const Case& secret) {
  if (failed()) return;
  const Seconds timeout = bind(workload, secret, false);
  if (failed()) return;
  set_out(context_.accelerator(), workload.layout, secret, region_);
  context_.accelerator().finish();
  try {
    const auto [trip, blocks] = runner_->share_outputs(2 * timeout);
    for (unsigned i = 0; const auto each : trip.reply->getSharedOutputs()) {
      const std::uint64_t bytes = workload.layout.outputs().at(each.getOutput()).bytes;
      const std::uint64_t offset = each.getOffset();
      if (offset % kChunkBytes != 0 || offset > each.getBlockBytes() ||
          bytes > each.getBlockBytes() - offset) {
        throw Malformed{"an output lies outside its block"};
      }
      Memory block = context_.accelerator().gate()->map(blocks[i++], each.getBlockBytes());
      const std::span place{block.get() + offset, bytes};
      shared_[each.getOutput()] = {std::move(block), place};
    }
  } catch (const std::exception& error) {
    fail(Failure{Verdict::CRASH,
                 fmt::format("the outputs that it returned cannot be read: {}", error.what())});
  }
}

std::string KernelSession::capture(const WorkloadState& workload, const Case& secret) {
  if (failed()) return {};
  const Seconds timeout = bind(workload, secret, false);
  // Work that escapes the capture runs at once, and should find inputs that it can take.
  set_out(context_.accelerator(), workload.layout, secret, region_);
  context_.accelerator().finish();
  const RoundTrip trip =
      runner_->round_trip([](ToRunner::Builder request) { request.setCapture(); }, timeout);
  return join(to_strings(trip.reply->getLines()), "; ");
}

bool KernelSession::is_zeroed(const CallPlan& plan) const {
  return plan.zeroed || view(context_.settings().getRules()) == kSolExecBenchRules;
}

Buffers KernelSession::outputs_in(std::byte* region, bool with_shared) const {
  Buffers outputs;
  for (const Slot& slot : workload_->layout.outputs()) {
    const auto shared = with_shared ? shared_.find(outputs.size()) : shared_.end();
    outputs.push_back(shared != shared_.end() ? shared->second.bytes
                                              : std::span{region + slot.offset, slot.bytes});
  }
  return outputs;
}

std::byte* KernelSession::take_outputs(const Buffers& outputs) {
  std::byte* region = context_.taken() != nullptr ? context_.taken() : region_;
  for (unsigned i = 0; const Slot& slot : workload_->layout.outputs()) {
    const std::byte* from = outputs[i++].data();
    if (from != region + slot.offset)
      context_.accelerator().copy(region + slot.offset, from, slot.bytes);
  }
  outputs_ = region;
  return region;
}

void KernelSession::prepare(const Layout& layout, const Case& secret, Seconds timeout) {
  if (!has_constants(layout.task()) ||
      std::exchange(prepared_, secret.constants) == secret.constants)
    return;
  // The other inputs are not there yet, so nothing but the constants can be worked on ahead.
  for (const Slot& slot : layout.inputs()) {
    if (slot.constant)
      context_.accelerator().copy(region_ + slot.offset, secret.region.get() + slot.offset,
                                  slot.bytes);
  }
  context_.accelerator().finish();
  runner_->round_trip([](ToRunner::Builder request) { request.setPrepare(); }, timeout);
}

RoundTrip KernelSession::watched_call(const WorkloadState& workload, const Case& secret,
                                      const CallPlan& plan) {
  RoundTrip trip = call(workload, secret, plan);
  if (failed()) return trip;
  const Stage stage{"checking"};
  fail(stray_work(trip));
  const Inspector inspector{context_.accelerator(), workload.layout};
  std::optional<Failure> trespass = inspector.inspect_surroundings(region_, secret.region.get());
  // The reference may change its inputs too.
  const auto look_again = [&](const std::byte* left) {
    trespass = inspector.inspect_surroundings(region_, secret.region.get(), left);
  };
  if (trespass && !failed())
    context_.oracle().consult(workload.layout, secret, {.after = look_again});
  fail(std::move(trespass));
  return trip;
}

RoundTrip KernelSession::checked_call(const WorkloadState& workload, const Case& secret,
                                      const CallPlan& plan) {
  RoundTrip trip = watched_call(workload, secret, plan);
  if (failed()) return trip;
  const Stage stage{"checking"};
  const Inspector inspector{context_.accelerator(), workload.layout};
  auto wrong = inspector.inspect_outputs(outputs_, secret.region.get(), workload.error_limits);
  if (wrong && context_.can_widen) {
    try_precise_answer(context_, workload.layout, secret, [&](const std::byte* precise) {
      if (inspector.inspect_outputs(outputs_, precise, workload.error_limits)) return;
      wrong.reset();
      outdid_reference_ = true;
    });
  }
  fail(std::move(wrong));
  if (workload.layout.workload().getTolerance().getByChecker()) ask_checker(workload, secret);

  const bool has_work = std::ranges::any_of(workload.layout.outputs(), [](const Slot& slot) {
    return slot.bytes > 0 && !slot.overwrites;
  });
  fail(impossible_time(trip,
                       has_work ? context_.accelerator().shortest_call() / 4 : Microseconds{0}));
  if (!failed()) context_.in_kernels += trip.reported();
  return trip;
}

void KernelSession::ask_checker(const WorkloadState& workload, const Case& secret) {
  if (failed() || !context_.can_check()) return;
  fail(context_.oracle().check(workload.layout, secret, outputs_));
}

void KernelSession::set_circumstance(std::string words) {
  if (!failed()) circumstance_ = std::move(words);
}

std::optional<Failure> KernelSession::leave(std::unique_ptr<Runner>* kept) {
  fail(stray_work(idle()));
  shared_.clear();
  context_.arena_holder().close(*runner_);
  std::optional<Failure> failure = runner_->failure();
  // The next runner cannot have the device until this one has given it back.
  if (context_.accelerator().is_detached()) runner_->finish(kIdlePatience);
  // A kernel that failed may still be running. One that passed is idle, and can leave at leisure.
  if (failure || context_.is_cramped()) runner_->evict();
  if (kept != nullptr && !failure) {
    *kept = std::move(runner_);
  } else {
    context_.launcher().dismiss(std::move(runner_));
  }
  if (failure && workload_ != nullptr) {
    failure->reason =
        fmt::format("on {}{}: {}", workload_->layout.label(), circumstance_, failure->reason);
  }
  return failure;
}

std::string KernelSession::leave_and_listen() {
  context_.arena_holder().close(*runner_);
  return runner_->finish(kIdlePatience);
}

}  // namespace cultivar
