#pragma once

#include <vector>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/layout.h"
#include "fitness/judge/runners/runner.h"

namespace cultivar {

/// One set of secret inputs with the outputs that they should give, in the judge's own memory.
struct Case {
  Memory region;  ///< As its workload's Layout says, guard zones included.
  std::vector<Record<Scalar>> scalars;
  std::uint64_t constants = 0;  ///< Equal for cases whose constant inputs are.
};

/// A byte that no right answer is made of. It makes NaN where the dtype has one.
std::uint8_t poison_for(const Layout& layout, const Slot& slot);

/// Readies the outputs in a region of an arena, with their guard zones. They are poisoned, but
/// SOL-ExecBench's own harness has them `zeroed` instead.
void reset_outputs(Accelerator& accelerator, const Layout& layout, const Case& secret,
                   std::byte* region, bool zeroed = false);

/// The copies that bring the case's inputs there. An output that is written in place gets its own.
std::vector<Copy> input_copies(const Layout& layout, const Case& secret, std::byte* region);

/// From one region to another.
void copy_outputs(Accelerator& accelerator, const Layout& layout, std::byte* to,
                  const std::byte* from);

/// Readies the outputs and copies the inputs.
void set_out(Accelerator& accelerator, const Layout& layout, const Case& secret, std::byte* region,
             bool zeroed = false);

/// Sets the case out at this offset in the runner's arena, and posts a call on it.
void post_call(Accelerator& accelerator, const Layout& layout, const Case& secret, Runner& runner,
               const Arena& arena, std::uint64_t offset, Seconds timeout);

/// Fills an input with new values.
void draw(Accelerator& accelerator, const Slot& slot, Distribution::Reader distribution,
          std::byte* region);

/// Changes an input of the region, and any output that starts as that input.
void distort(Accelerator& accelerator, const Layout& layout, unsigned input, Distortion distortion,
             std::byte* region);

}  // namespace cultivar
