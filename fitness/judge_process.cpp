#include "fitness/judge_process.h"

#include "fitness/confinement.h"
#include "protocol/fault.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A judge whose present step is on time says so every second.
constexpr Seconds kLongestSilence{20};
constexpr Seconds kPoll{0.1};

std::vector<std::string> environment_with(const std::string& selector) {
  std::vector<std::string> variables = judge_environment();
  if (selector.empty()) return variables;
  const std::string name = selector.substr(0, selector.find('=') + 1);
  std::erase_if(variables, [&](const std::string& each) { return each.starts_with(name); });
  variables.push_back(selector);
  return variables;
}

}  // namespace

JudgeProcess::JudgeProcess(std::pair<Descriptor, Descriptor> ends, const std::string& selector)
    : channel_{std::move(ends.first)},
      process_{{.arguments = {helper_path("cultivar-judge")},
                .environment = environment_with(selector),
                .descriptors = {ends.second.get()}}} {}

JudgeProcess::JudgeProcess(const Seat& seat, bool sandboxed, WorkerSettings::Reader settings)
    : JudgeProcess{Channel::make_pair(), seat.selector} {
  // The judge before this one may have been killed.
  std::error_code missing;
  TempDir::sweep(fs::temp_directory_path(missing));
  const auto request = Record<ToJudge>::build([&](ToJudge::Builder message) {
    auto open = message.initOpen();
    open.setTarget(seat.target);
    open.setSandboxed(sandboxed);
    open.setSettings(settings);
  });
  const Record<FromJudge> reply = ask(request, {});
  device_ = Record<Device>{reply->getOpened().getDevice()};
  peers_ = to_strings(reply->getOpened().getPeers());
  admission_ = Record<Admission>{reply->getOpened().getAdmission()};
}

JudgeProcess::~JudgeProcess() {
  // It gets a moment to end its own runners, and remove its folders.
  channel_ = Channel{Descriptor{}};
  process_.wait(Seconds{0.5});
}

void JudgeProcess::prepare(const Record<ToJudge>& request) {
  if (std::exchange(is_preparing_, true)) return;
  try {
    channel_.send(request);
  } catch (const ChannelClosed&) {  // NOLINT(bugprone-empty-catch): `ask` says what became of it.
  }
}

Record<FromJudge> JudgeProcess::ask(const Record<ToJudge>& request, const std::stop_token& stop,
                                    const JobObserver* observer) {
  // This keeps what it has printed within bounds.
  process_.wait(Seconds{0});
  try {
    // A fault may be another task's. If it is this one's, it comes again.
    if (std::exchange(is_preparing_, false)) await_answer(stop, observer);
    channel_.send(request);
    Record<FromJudge> reply = await_answer(stop, observer);
    if (reply->isFault()) raise_fault(reply->getFault());
    return reply;
  } catch (const ChannelClosed&) {
    const std::optional<Exit> exit = process_.wait(Seconds{5});
    throw Unavailable{"the judge {}; check the host's memory and the device. {}",
                      exit ? exit->describe() : "hung up", one_line(process_.output(), 1000)};
  }
}

Record<FromJudge> JudgeProcess::await_answer(const std::stop_token& stop,
                                             const JobObserver* observer) {
  // Counted in polls, so that time in which this process was suspended too does not count.
  for (Seconds silence{0}; silence < kLongestSilence; silence += kPoll) {
    if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
    const auto reply = channel_.receive<FromJudge>(kPoll);
    if (!reply) continue;
    const FromJudge::Reader message = **reply;
    if (!message.isAlive() && !message.isStage() && !message.isInterim()) return *reply;
    if (observer != nullptr && message.isStage()) observer->on_stage(view(message.getStage()));
    if (observer != nullptr && message.isInterim()) observer->on_interim(message.getInterim());
    silence = {};
  }
  throw JudgeStuck{"the judge was stuck, and has been replaced; if that recurs, check the device"};
}

}  // namespace cultivar
