#pragma once

#include <string>

#include "bench/search/simulation/chance.h"
#include "bench/search/simulation/landscapes.h"
#include "protocol/propose.capnp.h"

namespace cultivar {

struct ScriptedReply {
  std::string idea;
  ScriptedKernel kernel;

  /// As a model would write it for this job.
  [[nodiscard]] std::string text(ProposeJob::Reader job) const;
};

/// Answers a request from what that request holds alone. It remembers nothing between requests.
ScriptedReply scripted_reply(const ScriptedLandscape& landscape, ProposeJob::Reader job,
                             Chance& chance);

}  // namespace cultivar
