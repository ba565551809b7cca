#pragma once

#include "fitness/judge/round.h"

/// Timing what the user has already: the reference, in each way that PyTorch can run it.
namespace cultivar {

Round time_reference(Bench& bench);

/// Adds torch.compile's time and TF32's, each where the task and the device have one.
void time_other_baselines(Bench& bench, Evaluation::Builder evaluation);

}  // namespace cultivar
