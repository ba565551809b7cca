#pragma once

#include <cstddef>
#include <cstdint>

#include "fitness/element.h"
#include "fitness/recipe.h"

/// The judge's own kernels. Each function launches on the default stream and does not wait.
/// Results are merged into what the pointers, which are on the device, already hold.
namespace cultivar::cuda {

void launch_generate(void* to, const Recipe& recipe);
void launch_compare(const Comparison& comparison, Tally* total);
void launch_first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                             std::uint64_t* first);

}  // namespace cultivar::cuda
