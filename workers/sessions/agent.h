#pragma once

#include <memory>
#include <string_view>

#include "models/model.h"
#include "protocol/model_facts.h"
#include "workers/sessions/job_instruments.h"

namespace cultivar {

/// A model that works in a workspace. Any number of threads may call it at once.
class Agent {
 public:
  virtual ~Agent() = default;

  /// Gives a Completion with its `session` once that is over, and throws as a Model does.
  virtual Response work(const JobInstruments& instruments, Prompt::Reader prompt) = 0;
};

/// A shell command on this host, which runs in the sandbox, with the network.
/// Throws PermanentlyUnavailable if its program cannot be found.
std::unique_ptr<Agent> open_local_agent(std::string_view line, WorkerSettings::Reader settings,
                                        const Sandbox& sandbox);

/// One that works elsewhere, between the worker's visits to its workspace.
///
///     sessions/ID/    the workspaces that are open
///     finished/ID/    those whose sessions are over
std::unique_ptr<Agent> open_travelling_agent(std::string_view folder);

/// Either, by its `--model`. Throws InputError or Unavailable.
inline std::unique_ptr<Agent> open_agent(std::string_view spec, WorkerSettings::Reader settings,
                                         const SandboxSource& sandbox) {
  if (model_name(spec) != kTravellingAgent)
    return open_local_agent(spec.substr(spec.find(':') + 1), settings, sandbox());
  return open_travelling_agent(spec.substr(std::min(spec.size(), kTravellingAgent.size() + 1)));
}

}  // namespace cultivar
