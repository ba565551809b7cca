// The judge's process. It answers one worker, on descriptor 3, until that worker hangs up.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "fitness/judge/judge.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/step_deadline.h"
#include "protocol/channel.h"
#include "protocol/fault.h"
#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

std::unique_ptr<Accelerator> open_accelerator(ToJudge::Open::Reader how) {
  const Target target = how.getTarget();
  switch (target) {
    case Target::CPU:
      return open_cpu_accelerator();
    case Target::NEURON:
      return open_neuron_accelerator(view(how.getSettings().getNeuronChip()));
#ifdef CULTIVAR_WITH_CUDA
    case Target::CUDA:
      return open_cuda_accelerator();
#endif
    default:
      throw PermanentlyUnavailable{
          "this build has no {} target; build Cultivar where its toolkit is installed",
          name_of(target)};
  }
}

using Tell = std::function<void(const std::function<void(FromJudge::Builder)>&)>;

void carry_out(Judge& judge, ToJudge::Judge::Reader order, const Tell& tell,
               FromJudge::Builder reply) {
  InterimListener listener;
  KJ_DEFER(Stage::announce_to({}));
  if (order.getIsAwaited()) {
    listener = [&](Evaluation::Reader interim) {
      tell([&](FromJudge::Builder news) { news.setInterim(interim); });
    };
    Stage::announce_to([&](std::string_view name) {
      tell([&](FromJudge::Builder news) { news.setStage(std::string{name}); });
    });
  }
  const std::optional<Record<Evaluation>> found = judge.judge(order, listener);
  found ? reply.setEvaluation(**found) : reply.setLater();
}

void serve() {
  Channel worker{Descriptor{Channel::kChildDescriptor}};
  std::mutex sending;
  std::atomic<bool> is_working{false};
  const std::jthread heartbeat{[&](const std::stop_token& stop) {
    const auto alive = Record<FromJudge>::build([](FromJudge::Builder each) { each.setAlive(); });
    std::condition_variable_any stopped;
    std::unique_lock lock{sending};
    while (!stopped.wait_for(lock, stop, Seconds{1}, [&] { return stop.stop_requested(); })) {
      if (is_working && now() <= step_deadline.load()) worker.send(alive);
    }
  }};

  const auto tell = [&](const std::function<void(FromJudge::Builder)>& news) {
    const auto message = Record<FromJudge>::build(news);
    const std::scoped_lock lock{sending};
    worker.send(message);
  };
  std::optional<Judge> judge;
  while (const auto request = worker.next<ToJudge>()) {
    begin_step();
    is_working = true;
    const auto answer = Record<FromJudge>::build([&](FromJudge::Builder reply) {
      try {
        if ((*request)->isOpen()) {
          const auto open = (*request)->getOpen();
          judge.emplace(open_accelerator(open),
                        open.getSandboxed() ? Sandbox::named(view(open.getSettings().getSandbox()))
                                            : Sandbox::none(),
                        Record<WorkerSettings>{open.getSettings()});
          judge->introduce(reply.initOpened());
        } else {
          carry_out(judge.value(), (*request)->getJudge(), tell, reply);
        }
      } catch (const std::exception& error) {
        describe_fault(reply.initFault(), error);
      }
    });
    is_working = false;
    const std::scoped_lock lock{sending};
    worker.send(answer);
  }
}

}  // namespace
}  // namespace cultivar

int main() { cultivar::serve(); }
