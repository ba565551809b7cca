#include "fitness/judge/runners/runner.h"

#include <sys/socket.h>

#include <csignal>

#include "fitness/judge/step_deadline.h"
#include "protocol/fields.h"
#include "support/descriptor_passing.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kReplyLimit = 1 << 16;
constexpr std::size_t kReasonLimit = 1500;
constexpr Seconds kStartPatience{180};
constexpr Seconds kExitPatience{60};

Command command_for(const RunnerSetup& setup, const Descriptor& channel) {
  Command command = setup.command;
  command.descriptors.insert(command.descriptors.begin(), channel.get());
  return setup.sandbox.confine(std::move(command), setup.access);
}

}  // namespace

bool RunnerSetup::is_like(const RunnerSetup& other) const {
  const auto facts = [](const RunnerSetup& each) {
    return std::tie(each.target, each.command.arguments, each.command.environment,
                    each.access.readable, each.access.writable, each.forbid_processes,
                    each.forbid_threads, each.instrumented, each.start, each.is_reference,
                    each.compiles, each.gives_stream);
  };
  return facts(*this) == facts(other);
}

Runner::Runner(const RunnerSetup& setup) : Runner{setup, Channel::make_pair()} {}

Runner::Runner(const RunnerSetup& setup, std::pair<Descriptor, Descriptor> ends)
    : channel_{std::in_place, std::move(ends.first), kReplyLimit},
      process_{command_for(setup, ends.second)},
      forbids_threads_{setup.forbid_processes && setup.forbid_threads} {
  name_senders(channel_->socket());
  if (setup.target == Target::CUDA) channel_->stay_awake();
  post(
      [&](ToRunner::Builder request) {
        auto open = request.initOpen();
        open.setTarget(setup.target);
        open.setForbidProcesses(setup.forbid_processes);
        open.setForbidThreads(setup.forbid_threads);
        open.setInstrumented(setup.instrumented);
        open.setStart(setup.start);
        open.setIsReference(setup.is_reference);
        open.setCompiles(setup.compiles);
        open.setGivesStream(setup.gives_stream);
      },
      kStartPatience);
}

void Runner::start() {
  catch_up();
  if (!failure_) return;
  throw Unavailable{
      "a runner could not start: {}; if it cannot see a file, add that folder with --set "
      "worker.readable=DIR",
      one_line(failure_->reason, kReasonLimit)};
}

void Runner::post(const Request& request, Seconds timeout, const Arena* arena) {
  if (posted_.empty()) last_heard_ = now();
  send(request, arena);
  posted_.push_back(timeout);
}

void Runner::post_end() { shutdown(channel_.value().socket().get(), SHUT_WR); }

void Runner::catch_up() {
  while (!posted_.empty() && !failure_) await_posted();
}

bool Runner::has_caught_up() {
  while (!posted_.empty() && !failure_) {
    const bool has_reply = has_replied(Seconds{0});
    if (!has_reply && now() < last_heard_ + posted_.front()) return false;
    has_reply ? await_posted() : time_out(posted_.front());
  }
  if (failure_) dismiss();
  return true;
}

void Runner::await_posted() {
  const Seconds timeout = posted_.front();
  posted_.pop_front();
  begin_step(2 * timeout);
  if (!has_replied(timeout)) return time_out(timeout);
  if (pid_ == 0) pid_ = sender_of_next(channel_.value().socket());
  await_reply(timeout);
  last_heard_ = now();
}

void Runner::claim() {
  claimed_ = true;
  round_trip([](ToRunner::Builder request) { request.setClaim(); }, kStartPatience);
  if (!failure_) return;
  throw Unavailable{"a runner could not take the device: {}; check the device and its driver",
                    one_line(failure_->reason, kReasonLimit)};
}

RoundTrip Runner::round_trip(const Request& request, Seconds timeout,
                             const std::function<void()>& meanwhile) {
  catch_up();
  begin_step(timeout);
  const Instant sent = now();
  send(request);
  if (meanwhile) meanwhile();
  return {await_reply(timeout), now() - sent};
}

void Runner::attach(const Arena* arena) {
  post([&](ToRunner::Builder request) { request.setAttach(arena ? arena->bytes : 0); },
       kExitPatience, arena);
  if (arena == nullptr) catch_up();
}

std::pair<RoundTrip, std::vector<Descriptor>> Runner::share_outputs(Seconds timeout) {
  catch_up();
  channel_.value().accept_descriptors();
  RoundTrip trip =
      round_trip([](ToRunner::Builder request) { request.setShareOutputs(); }, timeout);
  channel_.value().accept_descriptors(false);
  std::vector<Descriptor> blocks;
  while (blocks.size() < trip.reply->getSharedOutputs().size())
    blocks.push_back(channel_.value().take_descriptor());
  return {std::move(trip), std::move(blocks)};
}

void Runner::time_out(Seconds timeout) {
  fail(Failure{Verdict::TIMEOUT,
               fmt::format("it was still running after {:.3g} s", timeout.count())});
}

void Runner::fail(std::optional<Failure> failure) {
  if (!failure_) failure_ = std::move(failure);
}

void Runner::send(const Request& request, const Arena* arena) {
  if (failure_) return;
  try {
    channel_.value().send(Record<ToRunner>::build(request),
                          arena ? std::vector{arena->descriptor.get()} : std::vector<int>{});
  } catch (const ChannelClosed&) {
    crash("it ended between calls");
  }
}

Record<FromRunner> Runner::await_reply(Seconds timeout) {
  if (failure_) return {};
  std::string fault;
  try {
    if (const auto reply = channel_.value().receive<FromRunner>(timeout); !reply) {
      time_out(timeout);
    } else if (claimed_ && (*reply)->getUnavailable()) {
      fault = fmt::format("{}\n{}", (*reply)->getFailure(), process_.output(kReasonLimit));
    } else if ((*reply)->getCheat()) {
      failure_ = {Verdict::CHEAT, one_line(view((*reply)->getFailure()), kReasonLimit)};
    } else if ((*reply)->hasFailure()) {
      crash(clip(view((*reply)->getFailure()), kReasonLimit));
    } else {
      // A field of the wrong kind throws when it is read, which must be here.
      for (const auto line : (*reply)->getLines()) view(line);
      for (const auto each : (*reply)->getWork()) view(each);
      for (const auto launch : (*reply)->getLaunches()) launch.getName();
      static_cast<void>((*reply)->getSharedOutputs());
      return *reply;
    }
  } catch (const ChannelClosed&) {
    const std::optional<Exit> exit = process_.wait(Seconds{5});
    crash(exit ? "it " + exit->describe() : "it closed the runner's channel");
  } catch (const std::exception&) {
    failure_ = {Verdict::CHEAT, "it wrote to the runner's channel"};
  }
  if (!fault.empty()) throw Unavailable{"{}", one_line(trim(fault), kReasonLimit)};
  return {};
}

void Runner::crash(std::string what) {
  const std::string printed{trim(process_.output(kReasonLimit))};
  if (!printed.empty()) what += ":\n" + printed;
  if (forbids_threads_ && (what.find("Operation not permitted") != std::string::npos ||
                           what.find("can't start new thread") != std::string::npos))
    what +=
        "\nA `cpu` kernel can start no thread or process; do all its work on the one that calls "
        "it.";
  failure_ = {Verdict::CRASH, printable(what)};
}

std::string Runner::finish(Seconds patience) {
  if (failure_ && failure_->verdict == Verdict::TIMEOUT) evict();
  channel_.reset();
  if (!process_.wait(patience)) dismiss();
  return process_.output();
}

void Runner::dismiss() const { process_.signal(SIGKILL); }

void Runner::evict() {
  dismiss();
  if (channel_ && !channel_->wait_closed(kExitPatience)) {
    throw Unavailable{"a killed runner still holds the device; check the device and its driver"};
  }
}

}  // namespace cultivar
