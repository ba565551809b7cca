#pragma once

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// Whether the job only orders one more setting of a source that has been screened.
inline bool is_trial(EvaluateJob::Reader job) {
  return job.getPurpose() == Purpose::SCREEN && job.getScrutiny() == Scrutiny::NONE &&
         job.getTrialOf() != 0;
}

}  // namespace cultivar
