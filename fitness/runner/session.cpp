#include "fitness/runner/session.h"

#include <algorithm>

#include "fitness/cpu/handshake.h"
#include "fitness/gate_flags.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "sandbox/sandbox.h"
#include "support/descriptor_passing.h"

namespace cultivar {
namespace {

#ifdef CULTIVAR_WITH_CUDA
/// A kernel's is less than the host time that the judge allows a call, so it is never charged for
/// it. A reference is allowed any, and may launch hundreds of times.
Microseconds hold_for(ToRunner::Open::Reader how, bool in_python) {
  if (how.getIsReference()) return Microseconds{10'000};
  return Microseconds{in_python ? 800 : 400};
}

Watching watching_for(ToRunner::Open::Reader how) {
  if (how.getInstrumented()) return Watching::never;
  return how.getCompiles() ? Watching::once_timing : Watching::always;
}
#endif

void report(const Lap& lap, FromRunner::Builder reply) {
  reply.setLatencyUs(lap.latency.count());
  reply.setStray(lap.stray);
  reply.setDelivered(lap.delivered);
  if (!lap.launches.empty()) fill(reply.initLaunches(lap.launches.size()), lap.launches);
  if (!lap.work.empty()) fill(reply.initWork(lap.work.size()), lap.work);
}

std::unique_ptr<Stopwatch> open_stopwatch(ToRunner::Open::Reader how,
                                          [[maybe_unused]] bool in_python) {
  switch (how.getTarget()) {
    case Target::CPU:
      return open_cpu_stopwatch();
    case Target::NEURON:
      return open_neuron_stopwatch();
#ifdef CULTIVAR_WITH_CUDA
    case Target::CUDA:
      return open_cuda_stopwatch(watching_for(how), how.getStart(), hold_for(how, in_python));
#endif
    default:
      throw Unavailable{"this runner was built without the judge's target; build Cultivar again"};
  }
}

bool reads(const Delivery& delivery, const void* place, std::uint64_t bytes) {
  const auto from = reinterpret_cast<std::uintptr_t>(delivery.from);
  const auto begin = reinterpret_cast<std::uintptr_t>(place);
  return from < begin + bytes && begin < from + delivery.bytes;
}

}  // namespace

void RunnerSession::answer(ToRunner::Reader request, FromRunner::Builder reply) {
  switch (request.which()) {
    case ToRunner::OPEN:
      return open(request.getOpen());
    case ToRunner::ATTACH:
      return attach(request.getAttach());
    case ToRunner::CLAIM:
      return stopwatch_->claim();
    case ToRunner::LOAD:
      return load(request.getLoad());
    case ToRunner::LOAD_REFERENCE:
      perform(host_, "load_reference", to_json(request));
      program_ = hosted_program(host_, is_reference_ = true);
      return;
    case ToRunner::BIND:
      return bind(request.getBind());
    case ToRunner::RELEASE:
      return release();
    case ToRunner::PREPARE:
      return run_untimed([&] { program_ ? program_->prepare() : void(); });
    case ToRunner::CALL:
      return call(request.getCall(), reply);
    case ToRunner::TIME_COPY:
      return report(time_copy(request.getTimeCopy()), reply);
    case ToRunner::IDLE:
      return reply.setStray(stopwatch_->idle().stray);
    case ToRunner::QUEUE:
      return on_route(request.getQueue(), [&](GatedCalls& calls) {
        calls.queue(arena_.get(), request.getQueue(), [&] { return rerouted(invoke()); });
      });
    case ToRunner::FINISH:
      return report(stopwatch_->gated()->finish(), reply);
    case ToRunner::CAPTURE:
      return on_route(Route::GRAPH, [&](GatedCalls& calls) {
        const std::string refusal = calls.capture([&] { return invoke(); });
        if (!refusal.empty()) reply.initLines(1).set(0, refusal);
      });
    case ToRunner::SHARE_OUTPUTS:
      return share_outputs(reply);
    case ToRunner::GENERATE:
      return run_untimed(
          [&] { perform(host_, "generate", std::to_string(request.getGenerate())); });
    case ToRunner::STRIDES: {
      const Lines strides = perform(host_, "strides", std::to_string(request.getStrides()));
      return fill(reply.initLines(strides.size()), strides);
    }
  }
}

void RunnerSession::open(ToRunner::Open::Reader how) {
  instrumented_ = how.getInstrumented();
  stopwatch_ = open_stopwatch(how, host_ != nullptr);
  if (host_ == nullptr || how.getGivesStream()) usual_stream_ = stopwatch_->stream();
  if (how.getTarget() == Target::CUDA) judge_.stay_awake();
  if (host_ != nullptr) perform(host_, "open");
  stopwatch_->settle();
  if (how.getForbidProcesses()) forbid_new_processes(how.getForbidThreads());
}

void RunnerSession::release() {
  if (host_ != nullptr) perform(host_, "release");
}

void RunnerSession::attach(std::uint64_t bytes) {
  if (bytes == 0) release();
  arena_.reset();
  if (bytes > 0) arena_ = stopwatch_->map(judge_.take_descriptor(), bytes);
}

void RunnerSession::load(Built::Reader built) {
  if (program_) {
    // Its code stays loaded, and so must the file by whose name the loader knows it.
    earlier_programs_.push_back(std::move(program_));
    stopwatch_->reset();
  }
  if (built.hasNeffs()) {
    program_ = load_neffs(built, arena_);
  } else if (built.getLanguage() == Language::PYTHON) {
    const Descriptor archive = memory_file("kernel", view(built.getCode()));
    perform(host_, "load_kernel", std::to_string(archive.get()));
    program_ = hosted_program(host_, false);
    if (usual_stream_ != nullptr) program_->use_stream(usual_stream_);
  } else {
    program_ = load_native(built, usual_stream_);
  }
  stopwatch_->settle();
}

void RunnerSession::bind(Call::Reader call) {
  used_ = {arena_.get() + call.getBegin(), call.getEnd() - call.getBegin()};
  if (std::exchange(workload_, call.getWorkload()) != call.getWorkload()) shared_outputs_.clear();
  copies_.clear();
  outputs_.clear();
  const auto arguments = call.getArguments();
  for (unsigned i = arguments.size() - call.getOutputs().size(); i < arguments.size(); ++i) {
    const Call::Tensor::Reader output = arguments[i].getTensor();
    outputs_.emplace_back(arena_.get() + output.getOffset(), output.getBytes());
  }
  if (!program_) return;
  program_->bind(*Record<Call>{call}.with([&](Call::Builder placed) {
    for (auto value : placed.getArguments()) {
      if (!value.isTensor()) continue;
      value.getTensor().setOffset(reinterpret_cast<std::uintptr_t>(address_for(value.getTensor())));
    }
  }));
}

std::byte* RunnerSession::address_for(Call::Tensor::Reader tensor) {
  std::byte* home = arena_.get() + tensor.getOffset();
  if (!instrumented_) return home;
  const auto known = std::ranges::find(copies_, home, &Copy::home);
  if (known != copies_.end()) return known->memory.get();
  copies_.push_back({home, tensor.getBytes(), stopwatch_->allocate(tensor.getBytes())});
  return copies_.back().memory.get();
}

void RunnerSession::call(Manner manner, FromRunner::Builder reply) {
  if (manner == Manner::UNTIMED) {
    return run_untimed([&] {
      program_->invoke();
      program_->collect(manner);
    });
  }
  if (manner == Manner::GATED) {
    Handshake turns{arena_.get()};
    const Invocation invocation = [&] { return invoke(); };
    turns.take_and_wait(Handshake::ready);
    const Lap lap = stopwatch_->time(invocation, false);
    turns.take_and_wait(Handshake::done);
    return report(lap, reply);
  }
  program_->announce(manner);
  if (instrumented_) return run_untimed([&] { program_->invoke(); });

  report(stopwatch_->time([&] { return invoke(); }, manner == Manner::TRACED), reply);
  const Lines found = program_->collect(manner);
  if (is_reference_) stopwatch_->settle();
  if (!found.empty()) fill(reply.initLines(found.size()), found);
}

Lap RunnerSession::time_copy(std::uint64_t bytes) {
  constexpr std::uint64_t kCacheLine = 128;
  const std::uint64_t half = bytes / 2 / kCacheLine * kCacheLine;
  const auto copy = [&] {
    stopwatch_->write({arena_.get() + half, half}, arena_.get());
    return std::vector<Delivery>{};
  };
  return stopwatch_->time(copy, false);
}

void RunnerSession::on_route(Route route, const std::function<void(GatedCalls&)>& step) {
  GatedCalls& calls = *stopwatch_->gated();
  if (route == Route::USUAL_STREAM || route == Route::DEFAULT_STREAM) return step(calls);
  program_->use_stream(calls.second_stream());
  step(calls);
  program_->use_stream(usual_stream_);
}

std::vector<Delivery> RunnerSession::invoke() {
  if (!program_) {
    // A GPU is slower to turn to the judge, by up to 4 us, the more memory a call has touched.
    stopwatch_->write(used_, nullptr);
    return {};
  }
  program_->invoke();
  std::vector<Delivery> deliveries = program_->take_deliveries();
  if (deliveries.empty()) return deliveries;
  std::vector<std::span<std::byte>> unfilled = outputs_;
  for (Delivery& each : deliveries) {
    const auto fills = [&](std::span<std::byte> output) {
      return output.data() == each.to && output.size() == each.bytes;
    };
    if (std::erase_if(unfilled, fills) == 0)
      throw Cheated{"it asked the runner to copy part of an output off the clock"};
    each.is_own = !reads(each, used_.data(), used_.size());
  }
  return deliveries;
}

void RunnerSession::share_outputs(FromRunner::Builder reply) {
  program_->use_shared_heap();
  // The first call grows the heap. Each later one finds it the same, so outputs seldom move.
  std::vector<Delivery> returned;
  for (int i = 0; i < 2; ++i) run_untimed([&] { returned = invoke(); });

  std::vector<Record<FromRunner::SharedOutput>> shared;
  for (unsigned i = 0; i < outputs_.size() && shared.size() < kMostDescriptors; ++i) {
    const auto output = std::ranges::find(returned, outputs_[i].data(), &Delivery::to);
    if (output == returned.end()) continue;
    const std::optional<SharedPlace> place = stopwatch_->gated()->find_shared(*output);
    if (!place || place->offset % kChunkBytes != 0) continue;
    shared_outputs_[i] = output->from;
    descriptors_.push_back(place->descriptor);
    shared.push_back(Record<FromRunner::SharedOutput>::build([&](auto each) {
      each.setOutput(i);
      each.setBlockBytes(place->block_bytes);
      each.setOffset(place->offset);
    }));
  }
  fill(reply.initSharedOutputs(shared.size()), shared);
}

std::vector<Delivery> RunnerSession::rerouted(std::vector<Delivery> deliveries) const {
  // An output moves if what is allocated before it depends on the inputs, and may then lie across
  // any place. So it goes by way of the arena, and is not spoiled where the judge will read.
  std::vector<Delivery> onward;
  for (const auto& [position, place] : shared_outputs_) {
    const Delivery last{place, outputs_[position].data(), outputs_[position].size()};
    const auto is_there = [&](const Delivery& each) {
      return each.to == last.from && each.from == last.to;
    };
    if (std::erase_if(deliveries, is_there) == 0) onward.push_back(last);
    for (Delivery& each : deliveries) each.is_own &= !reads(each, last.to, last.bytes);
  }
  deliveries.insert(deliveries.end(), onward.begin(), onward.end());
  return deliveries;
}

void RunnerSession::run_untimed(const std::function<void()>& step) {
  for (const Copy& each : copies_) stopwatch_->copy(each.memory.get(), each.home, each.bytes);
  if (instrumented_) stopwatch_->settle();
  step();
  stopwatch_->settle();
}

}  // namespace cultivar
