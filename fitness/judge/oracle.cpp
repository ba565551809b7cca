#include "fitness/judge/oracle.h"

#include "fitness/judge/stage.h"
#include "fitness/judge/timing/shared_core.h"
#include "fitness/reference_name.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kTimedCopies = 3;

Record<Scalar> read_scalar(Accelerator& accelerator, Dtype declared, const std::byte* slot) {
  return Record<Scalar>::build([&](Scalar::Builder scalar) {
    double real = 0;
    std::int64_t integer = 0;
    if (is_floating(declared)) {
      accelerator.copy(&real, slot, sizeof real);
      scalar.setReal(real);
    } else {
      accelerator.copy(&integer, slot, sizeof integer);
      declared == Dtype::BOOL ? scalar.setBoolean(integer != 0) : scalar.setInteger(integer);
    }
  });
}

std::string_view remedy_for(const Failure& failure) {
  if (failure.verdict == Verdict::TIMEOUT)
    return "make it faster, or raise judge.reference_timeout_seconds";
  // In the words of the adapter, PyTorch, CUDA and ptxas.
  const std::string reason = lower_case(failure.reason);
  for (const char* words : {"compute capability", "no kernel image", "requires .target sm_",
                            "no nvidia driver", "no cuda gpus", "not compiled with cuda"}) {
    if (reason.find(words) != std::string::npos)
      return "this device is not of the kind that it needs, so run it on a worker that has one";
  }
  return "fix the reference and run again";
}

}  // namespace

void Oracle::run_ahead(const Layout& layout, const Case& secret, std::uint64_t offset) {
  if (!runner_) {
    runner_ = launcher_.take(setup_.runner, arena_holder_.lasting());
    runner_->post(setup_.load, setup_.timeout);
  }
  has_run_ahead_ = true;
  post_call(accelerator_, layout, secret, *runner_, *arena_holder_.lasting(), offset,
            setup_.timeout);
}

std::uint64_t Oracle::release_memory() {
  if (!runner_ || !std::exchange(holds_memory_, false)) return 0;
  const std::uint64_t before = accelerator_.free_bytes();
  runner_->round_trip([](ToRunner::Builder request) { request.setRelease(); }, setup_.timeout);
  leave_arena();
  return std::max(accelerator_.free_bytes(), before) - before;
}

void Oracle::dismiss() {
  if (runner_) launcher_.dismiss(std::move(runner_));
}

void Oracle::draw(const Layout& layout, Case& made) {
  const Stage stage{"drawing inputs"};
  const bool with_constants = made.constants == 0;
  if (with_constants) made.constants = secret_number() | 1;
  std::byte* region = made.region.get();

  // Zeros and ones are what stray writes most often leave.
  const std::uint8_t guard = 1 + (secret_number() % 254);
  std::uint64_t guarded = 0;
  for (const Slot& slot : layout.inputs()) {
    if (!slot.constant || with_constants) continue;
    accelerator_.fill(region + guarded, guard, slot.offset - guarded);
    guarded = slot.end();
  }
  accelerator_.fill(region + guarded, guard, layout.bytes() - guarded);

  const auto sources = layout.workload().getInputs();
  for (unsigned i = 0; i < sources.size(); ++i) {
    const Slot& slot = layout.inputs()[i];
    if (slot.constant && !with_constants) continue;
    if (sources[i].isRandom()) cultivar::draw(accelerator_, slot, sources[i].getRandom(), region);
    if (sources[i].isStored()) upload(sources[i].getStored(), slot, region);
  }
  draw_custom_inputs(layout, made, with_constants);

  made.scalars.assign(sources.size(), {});
  for (unsigned i = 0; i < sources.size(); ++i) {
    const Argument::Reader argument = layout.task().getInputs()[i];
    if (!argument.getByValue()) continue;
    made.scalars[i] = sources[i].isScalar() ? Record<Scalar>{sources[i].getScalar()}
                                            : read_scalar(accelerator_, argument.getDtype(),
                                                          region + layout.inputs()[i].offset);
  }
}

void Oracle::upload(capnp::List<capnp::Text>::Reader pieces, const Slot& slot, std::byte* region) {
  std::uint64_t done = 0;
  for (const auto hash : pieces) {
    std::string piece;
    try {
      piece = read_file(setup_.pieces.at(str(hash)));
    } catch (const InputError& error) {
      throw Unavailable{"the input '{}' has left the cache: {}", slot.name, error.what()};
    }
    if (done + piece.size() <= slot.bytes)
      accelerator_.copy(region + slot.offset + done, piece.data(), piece.size());
    done += piece.size();
  }
  if (done != slot.bytes) {
    throw InputError{"the stored input '{}' has {} bytes and needs {}; submit its task again",
                     slot.name, done, slot.bytes};
  }
}

void Oracle::draw_custom_inputs(const Layout& layout, Case& made, bool with_constants) {
  // For each, where the generator leaves it.
  std::vector<std::pair<const Slot*, std::uint64_t>> custom;
  const auto call =
      Record<Call>::build([&](Call::Builder each) { layout.describe_call(each, 0, {}); });
  for (unsigned i = 0; i < layout.inputs().size(); ++i) {
    const Slot& slot = layout.inputs()[i];
    if (!layout.workload().getInputs()[i].isCustom() || (slot.constant && !with_constants))
      continue;
    custom.emplace_back(&slot, call->getArguments()[i].getTensor().getOffset());
  }
  if (custom.empty()) return;

  Runner& reference = runner();
  const std::byte* region = arena_holder_.open(reference, layout.bytes());
  accelerator_.finish();
  reference.round_trip([&](ToRunner::Builder request) { request.setBind(*call); }, setup_.timeout);
  reference.round_trip([](ToRunner::Builder request) { request.setGenerate(secret_number()); },
                       setup_.timeout);
  for (const auto& [slot, offset] : custom) {
    accelerator_.copy(made.region.get() + slot->offset, region + offset, slot->bytes);
  }
  if (leave_arena()) return;
  throw blame_reference(layout.task(),
                        fmt::format("in {} on {}", layout.task().getCustomInputs(), layout.label()),
                        failure_);
}

void Oracle::answer(const Layout& layout, Case& made) {
  if (try_answer(layout, made)) return;
  throw blame_reference(layout.task(), "on " + layout.label(), failure_);
}

bool Oracle::try_answer(const Layout& layout, Case& made) {
  const auto keep = [&](const std::byte* region) {
    copy_outputs(accelerator_, layout, made.region.get(), region);
  };
  return consult(layout, made, {.after = keep}).has_value();
}

RoundTrip Oracle::require(const Layout& layout, const Case& secret, const Question& question) {
  if (const auto trip = consult(layout, secret, question)) return *trip;
  throw blame_reference(layout.task(), "on " + layout.label(), failure_);
}

std::optional<RoundTrip> Oracle::consult(const Layout& layout, const Case& secret,
                                         const Question& question) {
  Runner& reference = runner();
  const Stage stage{"running the reference"};
  std::byte* region = arena_holder_.open(reference, layout.bytes());
  std::optional<SharedCore> core;
  const bool is_timed = question.manner == Manner::PLAIN || question.manner == Manner::WARMED;
  if (accelerator_.is_host() && is_timed) core.emplace(reference.pid());
  // It gets a copy, since some references work in place.
  set_out(accelerator_, layout, secret, region);
  if (question.before) question.before(region);
  accelerator_.finish();

  const auto ask = [&](const Runner::Request& request) {
    return reference.round_trip(request, setup_.timeout);
  };
  ask([&](ToRunner::Builder request) {
    layout.describe_call(request.initBind(), 0, secret.scalars);
  });
  if (has_constants(layout.task())) ask([](ToRunner::Builder request) { request.setPrepare(); });
  const RoundTrip trip = ask([&](ToRunner::Builder request) { request.setCall(question.manner); });
  if (!reference.failure() && question.after) question.after(region);
  return leave_arena() ? std::optional{trip} : std::nullopt;
}

std::optional<Failure> Oracle::check(const Layout& layout, const Case& secret,
                                     const std::byte* region) {
  const auto show_outputs = [&](std::byte* own) {
    copy_outputs(accelerator_, layout, own, region);
  };
  const auto said = consult(layout, secret, {.manner = Manner::CHECKING, .before = show_outputs});
  if (said && said->reply->getLines().size() == 0) return std::nullopt;
  return Failure{Verdict::WRONG,
                 "the task's own checker says: " +
                     one_line(said ? view(said->reply->getLines()[0]) : failure_.reason, 1000)};
}

void Oracle::profile(const Layout& layout, const Case& secret, Profile::Builder profile) {
  profile.setWorkload(layout.index());
  if (const auto traced = consult(layout, secret, {.manner = Manner::TRACED}))
    profile.setLaunches(traced->reply->getLaunches());
}

Microseconds Oracle::time_copy(std::uint64_t bytes) {
  Runner& reference = runner();
  std::byte* arena = arena_holder_.open(reference, std::max(bytes, kAlignment));
  Samples latencies;
  while (latencies.size() < kTimedCopies) {
    // As before a real call, the device must first be taken from the judge.
    accelerator_.fill(arena, 0, 1);
    accelerator_.finish();
    const auto request = [&](ToRunner::Builder each) { each.setTimeCopy(bytes); };
    latencies.push_back(reference.round_trip(request, setup_.timeout).reported().count());
  }
  return Microseconds{leave_arena() ? median(latencies) : NAN};
}

Runner& Oracle::runner() {
  holds_memory_ = true;
  if (std::exchange(has_run_ahead_, false)) {
    const Stage stage{kAwaitingRunners};
    runner_->catch_up();
    // It may have lacked memory that it would have alone.
    if (const auto& failure = runner_->failure(); failure && failure->verdict != Verdict::TIMEOUT)
      leave_arena();
  }
  if (runner_) return *runner_;
  runner_ = start_reference(launcher_, setup_, arena_holder_.lasting());
  return *runner_;
}

std::unique_ptr<Runner> start_reference(Launcher& launcher, const Oracle::Setup& setup,
                                        const Arena* arena) {
  const Stage stage{kAwaitingRunners};
  std::unique_ptr<Runner> runner = launcher.take(setup.runner, arena);
  runner->start();
  if (!setup.runner.compiles) launcher.start_ahead(setup.runner);
  runner->round_trip(setup.load, setup.timeout);
  return runner;
}

bool Oracle::leave_arena() {
  Runner& reference = *runner_;
  arena_holder_.close(reference);
  if (!reference.failure()) return true;
  failure_ = *reference.failure();
  reference.evict();
  runner_.reset();
  return false;
}

InputError blame_reference(Task::Reader task, const std::string& cause, std::string_view remedy) {
  return InputError{"{}: {} {}; {}", task.getName(), reference_name(task), cause, remedy};
}

InputError blame_reference(Task::Reader task, const std::string& when, const Failure& failure) {
  return blame_reference(task, fmt::format("failed {}: {}", when, one_line(failure.reason, 1500)),
                         remedy_for(failure));
}

}  // namespace cultivar
