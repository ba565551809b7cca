#include "fitness/runner/serve.h"

#include <cstdio>

#include "fitness/runner/program.h"
#include "protocol/channel.h"
#include "protocol/fields.h"
#include "support/sandbox.h"

namespace cultivar {
namespace {

constexpr int kArenaDescriptor = Channel::kChildDescriptor + 1;

std::unique_ptr<Stopwatch> open_stopwatch(Target target, std::uint64_t bytes) {
  const Descriptor arena{kArenaDescriptor};
  switch (target) {
    case Target::CPU:
      return open_cpu_stopwatch(arena, bytes);
#ifdef CULTIVAR_WITH_CUDA
    case Target::CUDA:
      return open_cuda_stopwatch(arena, bytes);
#endif
    default:
      throw Unavailable{"this runner was built without the judge's target; build Cultivar again"};
  }
}

class Session {
 public:
  explicit Session(CultivarHost host) : host_{host} {}

  void answer(ToRunner::Reader request, FromRunner::Builder reply) {
    reply.setDone();
    switch (request.which()) {
      case ToRunner::OPEN:
        stopwatch_ =
            open_stopwatch(request.getOpen().getTarget(), request.getOpen().getArenaBytes());
        arena_ = {stopwatch_->arena(), request.getOpen().getArenaBytes()};
        if (request.getOpen().getForbidProcesses()) forbid_new_processes();
        break;
      case ToRunner::IDLE:
        stopwatch_->time([] {}, used_by(request.getIdle()));
        break;
      case ToRunner::LOAD_LIBRARY:
        program_ = load_native(view(request.getLoadLibrary()), *stopwatch_);
        break;
      case ToRunner::LOAD_REFERENCE:
        program_ = load_hosted(request.getLoadReference(), host_, arena_);
        break;
      case ToRunner::CALL:
        program_->bind(request.getCall());
        reply.setLatencyUs(
            stopwatch_->time([&] { program_->invoke(); }, used_by(request.getCall())).count());
        program_->collect();
        break;
      case ToRunner::GENERATE:
        program_->bind(request.getGenerate().getCall());
        program_->generate(request.getGenerate().getSeed());
        break;
    }
  }

 private:
  [[nodiscard]] std::span<std::byte> used_by(Call::Reader call) const {
    return arena_.subspan(call.getBegin(), call.getEnd() - call.getBegin());
  }

  CultivarHost host_;
  std::unique_ptr<Stopwatch> stopwatch_;
  std::span<std::byte> arena_;
  std::unique_ptr<Program> program_;
};

void serve(CultivarHost host) {
  Channel judge{Descriptor{Channel::kChildDescriptor}};
  Session session{host};
  while (const auto request = judge.next<ToRunner>()) {
    judge.send(Record<FromRunner>::build([&](FromRunner::Builder reply) {
      try {
        session.answer(**request, reply);
      } catch (const std::exception& error) {
        static_cast<void>(std::fflush(nullptr));
        reply.setFailure(error.what());
      }
    }));
  }
}

}  // namespace
}  // namespace cultivar

int cultivar_serve(CultivarHost host) {
  try {
    cultivar::serve(host);
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    return 1;
  }
}
