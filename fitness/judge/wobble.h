#pragma once

#include <vector>

#include "fitness/judge/bench.h"

/// How much of a difference from the reference is a matter of rounding.
namespace cultivar {

/// Over fewer values, an honest kernel's relative error varies too much to hold it to a limit.
constexpr std::uint64_t kFewestValues = 64;

/// The largest relative error of storing a value in this type. Zero for whole numbers.
double rounding_of(Dtype dtype);

/// How each of the reference's outputs moves when every floating-point input is off by a rounding
/// or two, or by up to `noise` if that is more. Empty if the reference then fails.
std::vector<Tally> wobble(Bench& bench, const Layout& layout, const Case& secret, double noise = 0);

/// The relative error that an honest kernel may have in each output, going by that wobble and by
/// the reference's own error. Empty if it cannot be told.
std::vector<double> honest_errors(Bench& bench, const Layout& layout, const Case& secret);

/// For each output, a relative error well under what rounding the inputs to the next narrower type
/// gives. Infinite where the policy allows that, or it cannot be told from the reference's own
/// error.
std::vector<double> precision_limits(Bench& bench, const Layout& layout, const Case& secret);

/// Calls `look` with what the reference gives in higher precision. Says whether it can run so.
bool try_precise_answer(Bench& bench, const Layout& layout, const Case& secret,
                        const std::function<void(const std::byte*)>& look = {});

/// The same, only where a kernel may match that answer in place of the reference's.
void with_precise_answer(Bench& bench, const Layout& layout, const Case& secret,
                         const std::function<void(const std::byte*)>& look);

}  // namespace cultivar
