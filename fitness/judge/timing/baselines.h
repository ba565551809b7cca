#pragma once

#include "fitness/judge/timing/compiled_reference.h"
#include "fitness/judge/timing/round.h"

/// Timing what the user has already: the reference, in each way that PyTorch can run it.
namespace cultivar {

Round time_reference(TaskContext& context);

/// Adds TF32's time where the task and the device have one, and torch.compile's unless it is null.
void time_other_baselines(TaskContext& context, CompiledReference* compiled_reference,
                          Evaluation::Builder evaluation);

}  // namespace cultivar
