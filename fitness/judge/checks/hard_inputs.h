#pragma once

#include "fitness/judge/checks/examination.h"

/// Inputs that are less kind than the usual ones, and that the task could still be given. Those
/// that the reference cannot take prove nothing, and are passed over.
namespace cultivar {

/// Other weights, signs and scales, in every input that has such values.
void try_hard_inputs(Examination& exam);

/// A few large values, which cost others that share their scale their low bits.
void try_outliers(Examination& exam);

/// Other masks, indices, lengths, scalars and given values, one input at a time.
void try_varied_inputs(Examination& exam);

}  // namespace cultivar
