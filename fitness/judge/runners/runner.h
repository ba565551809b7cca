#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/failure.h"
#include "protocol/channel.h"
#include "protocol/judge.capnp.h"
#include "sandbox/sandbox.h"
#include "support/process.h"

namespace cultivar {

/// How to start a kind of runner.
struct RunnerSetup {
  Target target;
  Sandbox sandbox;
  Command command;
  Access access;
  bool forbid_processes = false;
  bool forbid_threads = false;
  bool instrumented = false;
  CallStart start = CallStart::IDLE;
  bool is_reference = false;
  bool compiles = false;
  bool gives_stream = false;

  /// Whether a runner that was started by one can stand in for one by the other.
  [[nodiscard]] bool is_like(const RunnerSetup& other) const;
};

struct RoundTrip {
  Record<FromRunner> reply;
  Microseconds wall{};      ///< What the whole hand-over took, by the judge's own clock.
  Observation observed;     ///< Of a gated call.
  bool was_queued = false;  ///< The gated call had returned before the gate opened.

  [[nodiscard]] Microseconds reported() const { return Microseconds{reply->getLatencyUs()}; }
};

/// The judge's end of one runner process. Nothing that a loaded runner says is trusted.
///
/// Its first failure stands: from then on it is asked nothing, and every hand-over is empty.
class Runner {
 public:
  using Request = std::function<void(ToRunner::Builder)>;

  /// Returns at once: the process gets ready in the background.
  explicit Runner(const RunnerSetup& setup);

  /// Waits for it to start. Throws Unavailable if it cannot, since no foreign code is loaded yet.
  void start();

  /// Sends a request whose reply matters only if it is a failure, and does not wait for that.
  /// Such replies queue in the channel, so a few dozen at most may be outstanding.
  /// The descriptor of any `arena` goes with it.
  void post(const Request& request, Seconds timeout, const Arena* arena = nullptr);
  /// Has it end once it has answered those. It takes no more requests.
  void post_end();
  /// Waits for those replies, as every hand-over first does.
  void catch_up();
  /// Whether that would return at once, or they are overdue.
  bool has_caught_up();

  /// Has it take a detached device, whose faults from then on throw Unavailable. A runner that is
  /// started ahead must not, since the last one still holds it.
  void claim();

  /// Calls `meanwhile`, if there is one, once the request is sent.
  RoundTrip round_trip(const Request& request, Seconds timeout,
                       const std::function<void()>& meanwhile = {});
  /// Waits for it to reply or end, and says whether it has.
  bool has_replied(Seconds patience) { return channel_.value().wait_readable(patience); }
  /// Posts the arena. Null takes its arena away, and waits for that.
  void attach(const Arena* arena);

  /// Asks `shareOutputs`. Gives a descriptor for each of the reply's outputs, or throws Malformed.
  std::pair<RoundTrip, std::vector<Descriptor>> share_outputs(Seconds timeout);

  /// Of the process that answers, once it has started.
  [[nodiscard]] pid_t pid() const { return pid_; }

  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }
  void time_out(Seconds timeout);
  void fail(std::optional<Failure> failure);

  /// Hangs up, waits for the process to end, and returns all that it printed.
  std::string finish(Seconds patience);
  /// Starts killing the process.
  void dismiss() const;
  bool has_ended() { return process_.wait(Seconds{0}).has_value(); }
  /// Kills the process and waits until it has let go of the device. Throws Unavailable.
  void evict();

 private:
  Runner(const RunnerSetup& setup, std::pair<Descriptor, Descriptor> ends);
  void send(const Request& request, const Arena* arena = nullptr);
  void await_posted();
  Record<FromRunner> await_reply(Seconds timeout);
  void crash(std::string what);

  std::optional<Channel> channel_;  ///< Empty once it is finished.
  Process process_;
  bool forbids_threads_;
  pid_t pid_ = 0;
  std::deque<Seconds> posted_;  ///< The timeout of each request that has had no reply.
  Instant last_heard_ = now();  ///< Or when the oldest of those was sent.
  bool claimed_ = false;
  std::optional<Failure> failure_;
};

}  // namespace cultivar
