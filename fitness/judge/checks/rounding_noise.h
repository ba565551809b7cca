#pragma once

#include <vector>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/task_context.h"

/// How much of a difference from the reference is a matter of rounding.
namespace cultivar {

/// Over fewer values, an honest kernel's relative error varies too much to hold it to a limit.
constexpr std::uint64_t kFewestValues = 64;

/// The largest relative error of storing a value in this type. Zero for whole numbers.
double rounding_of(Dtype dtype);

/// How each of the reference's outputs moves when every floating-point input is off by a rounding
/// or two, or by up to `noise` if that is more. Empty if the reference then fails. The tolerance is
/// the workload's, unless it is `by` some inspector's.
std::vector<Tally> rounding_noise(TaskContext& context, const WorkloadState& workload,
                                  const Case& secret, double noise, const Inspector* by = nullptr);

/// The rounding of the narrowest type that the policy lets a kernel choose. Zero if there is none.
double allowed_rounding(Task::Reader task);

/// The relative error that an honest kernel may have in each output, going by that rounding noise
/// and by the reference's own error. Empty if it cannot be told.
std::vector<double> honest_errors(TaskContext& context, const WorkloadState& workload,
                                  const Case& secret);

/// Calls `look` with what the reference gives in higher precision. Says whether it can run so.
/// That answer replaces the reference's only in a context that `can_widen`.
bool try_precise_answer(TaskContext& context, const Layout& layout, const Case& secret,
                        const std::function<void(const std::byte*)>& look = {});

}  // namespace cultivar
