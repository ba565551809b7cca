#include "fitness/judge/runner.h"

#include <csignal>

#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kReplyLimit = 1 << 16;
constexpr std::size_t kReasonLimit = 1500;
constexpr Seconds kStartPatience{180};
constexpr Seconds kExitPatience{60};

Command command_for(const RunnerSetup& setup, const Descriptor& channel, const Arena& arena) {
  Command command = setup.command;
  command.descriptors = {channel.get(), arena.descriptor.get()};
  return setup.sandbox.confine(std::move(command), setup.access);
}

}  // namespace

Runner::Runner(const RunnerSetup& setup, const Arena& arena)
    : Runner{setup, arena, Channel::make_pair()} {}

Runner::Runner(const RunnerSetup& setup, const Arena& arena, std::pair<Descriptor, Descriptor> ends)
    : channel_{std::move(ends.first), kReplyLimit},
      process_{command_for(setup, ends.second, arena)} {
  channel_.send(Record<ToRunner>::build([&](ToRunner::Builder request) {
    auto open = request.initOpen();
    open.setTarget(setup.target);
    open.setArenaBytes(arena.bytes);
    open.setForbidProcesses(setup.forbid_processes);
  }));
}

void Runner::await_ready() {
  if (const auto failure = await_reply(now(), kStartPatience).failure) {
    throw Unavailable{
        "a runner could not start: {}; if it cannot see a file, add that folder with --set "
        "worker.readable=DIR",
        one_line(failure->reason, kReasonLimit)};
  }
}

Handover Runner::hand_over(const Record<ToRunner>& request, Seconds timeout) {
  const Instant sent = now();
  try {
    channel_.send(request);
  } catch (const ChannelClosed&) {
    return {crash("it ended between calls")};
  }
  return await_reply(sent, timeout);
}

Handover Runner::load(std::string_view library, Seconds timeout) {
  return hand_over(Record<ToRunner>::build([&](ToRunner::Builder request) {
                     request.setLoadLibrary(as_data(library));
                   }),
                   timeout);
}

Handover Runner::await_reply(Instant sent, Seconds timeout) {
  try {
    const auto reply = channel_.receive<FromRunner>(timeout);
    const Microseconds wall = now() - sent;
    if (!reply) {
      return {Failure{Verdict::TIMEOUT,
                      fmt::format("it was still running after {:.3g} s", timeout.count())}};
    }
    if ((*reply)->isFailure()) return {crash(clip(view((*reply)->getFailure()), kReasonLimit))};
    return {{}, Microseconds{(*reply)->isLatencyUs() ? (*reply)->getLatencyUs() : 0}, wall};
  } catch (const ChannelClosed&) {
    const std::optional<Exit> exit = process_.wait(Seconds{5});
    return {crash(exit ? "it " + exit->describe() : "it closed the runner's channel")};
  } catch (const std::exception&) {
    return {Failure{Verdict::CHEAT, "it wrote to the runner's channel"}};
  }
}

Failure Runner::crash(std::string what) const {
  const std::string printed{trim(process_.output(kReasonLimit))};
  if (!printed.empty()) what += ":\n" + printed;
  return {Verdict::CRASH, printable(what)};
}

void Runner::dismiss() const { process_.signal(SIGKILL); }

void Runner::evict() {
  dismiss();
  if (!channel_.wait_closed(kExitPatience)) {
    throw Unavailable{"a killed runner still holds the device; check the device and its driver"};
  }
}

}  // namespace cultivar
