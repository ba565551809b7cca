#pragma once

#include <optional>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/failure.h"
#include "fitness/judge/layout.h"

/// Each function takes regions on the device that are laid out as `layout` says.
namespace cultivar {

/// Fills the outputs with bytes that no right answer leaves there: NaN, where the dtype has one.
void poison_outputs(Accelerator& accelerator, const Layout& layout, std::byte* region);

/// Holds each output to the workload's tolerance.
std::optional<Failure> inspect_outputs(Accelerator& accelerator, const Layout& layout,
                                       const std::byte* actual, const std::byte* expected);

/// Checks that the inputs and every guard zone are as they were.
std::optional<Failure> inspect_surroundings(Accelerator& accelerator, const Layout& layout,
                                            const std::byte* actual, const std::byte* original);

}  // namespace cultivar
