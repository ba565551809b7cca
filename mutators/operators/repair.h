#pragma once

#include <cmath>

#include "mutators/operators/operator.h"
#include "mutators/reply/markdown.h"
#include "protocol/fields.h"

namespace cultivar {

/// Whether a repair follows a reply that made no kernel, rather than a kernel that failed.
inline bool follows_unusable_reply(ProposeJob::Reader job) {
  const auto parents = job.getParents();
  return job.getOperator() == Operator::REPAIR &&
         (parents.size() == 0 || std::isfinite(parents[0].getLatencyUs()));
}

inline std::string repair_request(Task::Reader /*task*/, ProposeJob::Reader job) {
  constexpr std::string_view kAfterReply =
      "Your last reply could not be used, for the reason above, so none of it was applied. Make "
      "the attempt again.";
  constexpr std::string_view kAfterKernel =
      "This kernel failed. Find the cause of the latest failure and make the smallest fix that "
      "removes it, wherever the same mistake occurs. Keep the idea: do not fall back to a simpler "
      "method, add another optimisation or bring back an earlier failure.";
  return paragraph(follows_unusable_reply(job) ? kAfterReply : kAfterKernel) +
         (job.getIdea().size() == 0 ? "" : paragraph("The idea to keep: " + str(job.getIdea())));
}

inline constexpr ModelOperator kRepair{.id = Operator::REPAIR, .request = repair_request};

}  // namespace cultivar
