#pragma once

#include "fitness/judge/timing/round.h"

/// Timing what the user has already: the reference, in each way that PyTorch can run it.
namespace cultivar {

Round time_reference(TaskContext& context);

/// Adds torch.compile's time and TF32's, each where the task and the device have one.
void time_other_baselines(TaskContext& context, Evaluation::Builder evaluation);

}  // namespace cultivar
