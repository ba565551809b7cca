#include "fitness/judge_process.h"

#include "fitness/confinement.h"
#include "protocol/fault.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

JudgeProcess::JudgeProcess(std::pair<Descriptor, Descriptor> ends)
    : channel_{std::move(ends.first)},
      process_{{.arguments = {helper_path("cultivar-judge")},
                .environment = judge_environment(),
                .descriptors = {ends.second.get()}}} {}

JudgeProcess::JudgeProcess(Target target, bool sandboxed, WorkerSettings::Reader settings)
    : JudgeProcess{Channel::make_pair()} {
  const auto request = Record<ToJudge>::build([&](ToJudge::Builder message) {
    auto open = message.initOpen();
    open.setTarget(target);
    open.setSandboxed(sandboxed);
    open.setSettings(settings);
  });
  device_ = Record<Device>{ask(request, Seconds{120}, {})->getDevice()};
}

Record<FromJudge> JudgeProcess::ask(const Record<ToJudge>& request, Seconds patience,
                                    const std::stop_token& stop) {
  try {
    channel_.send(request);
    for (Instant heard = now(); now() - heard < patience;) {
      if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
      const auto reply = channel_.receive<FromJudge>(Seconds{0.1});
      if (!reply) continue;
      if ((*reply)->isFault()) raise_fault((*reply)->getFault());
      if (!(*reply)->isAlive()) return *reply;
      heard = now();
    }
  } catch (const ChannelClosed&) {
    const std::optional<Exit> exit = process_.wait(Seconds{5});
    throw Unavailable{"the judge {}; check the host's memory and the device. {}",
                      exit ? exit->describe() : "hung up", one_line(process_.output(), 1000)};
  }
  throw Unavailable{"the judge was silent for {}; check the device", format_duration(patience)};
}

}  // namespace cultivar
