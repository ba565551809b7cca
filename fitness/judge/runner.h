#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/failure.h"
#include "protocol/channel.h"
#include "protocol/judge.capnp.h"
#include "support/process.h"
#include "support/sandbox.h"

namespace cultivar {

/// How to start a kind of runner.
struct RunnerSetup {
  Target target;
  Sandbox sandbox;
  Command command;
  Access access;
  bool forbid_processes;
};

struct Handover {
  std::optional<Failure> failure;
  Microseconds reported;  ///< What the runner says that the call took.
  Microseconds wall;      ///< What the whole hand-over took, by the judge's own clock.
};

/// The judge's end of one runner process. Nothing that a loaded runner says is trusted.
class Runner {
 public:
  /// Returns at once: the process gets ready in the background.
  Runner(const RunnerSetup& setup, const Arena& arena);

  /// Call once, before anything else. No foreign code is loaded yet, so failure throws Unavailable.
  void await_ready();

  Handover hand_over(const Record<ToRunner>& request, Seconds timeout);
  Handover load(std::string_view library, Seconds timeout);

  /// Starts killing the process.
  void dismiss() const;
  /// Kills the process and waits until it has let go of the device. Throws Unavailable.
  void evict();

 private:
  Runner(const RunnerSetup& setup, const Arena& arena, std::pair<Descriptor, Descriptor> ends);
  Handover await_reply(Instant sent, Seconds timeout);
  [[nodiscard]] Failure crash(std::string what) const;

  Channel channel_;
  Process process_;
};

}  // namespace cultivar
