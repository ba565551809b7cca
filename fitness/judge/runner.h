#pragma once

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
  bool gives_stream = false;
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

  /// Returns at once: the process gets ready in the background, with `arena` if that is not null.
  Runner(const RunnerSetup& setup, const Arena* arena);

  /// Call once, before anything else, and says whether it started.
  bool try_start();
  /// The same, and throws Unavailable if not, since no foreign code is loaded yet.
  void start();

  /// Has it take a detached device, whose faults from then on throw Unavailable. A runner that is
  /// started ahead must not, since the last one still holds it.
  void claim();

  /// Calls `meanwhile`, if there is one, once the request is sent.
  RoundTrip round_trip(const Request& request, Seconds timeout,
                       const std::function<void()>& meanwhile = {});
  /// Waits for it to reply or end, and says whether it has.
  bool has_replied(Seconds patience) { return channel_.value().wait_readable(patience); }
  /// Null takes its arena away.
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
  /// Kills the process and waits until it has let go of the device. Throws Unavailable.
  void evict();

 private:
  Runner(const RunnerSetup& setup, const Arena* arena, std::pair<Descriptor, Descriptor> ends);
  void send(const Request& request, const Arena* arena = nullptr);
  Record<FromRunner> await_reply(Seconds timeout);
  void crash(std::string what);

  std::optional<Channel> channel_;  ///< Empty once it is finished.
  Process process_;
  pid_t pid_ = 0;
  bool attaching_;
  bool claimed_ = false;
  std::optional<Failure> failure_;
};

}  // namespace cultivar
