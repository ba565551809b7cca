#pragma once

#include <vector>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/layout.h"
#include "support/clock.h"

namespace cultivar {

/// One set of secret inputs with the outputs that they should give, in the judge's own memory.
struct Case {
  Memory region;  ///< As its workload's Layout says, guard zones included.
  std::vector<Record<Scalar>> scalars;
  std::uint64_t constants = 0;  ///< Equal for cases whose constant inputs are.
  Microseconds reference_latency{};
};

/// Copies the case to a region of an arena, with the outputs poisoned: they hold bytes that no
/// right answer leaves there, NaN where the dtype has one. One that is written in place holds its
/// input. Benchmarks' own harnesses have them `zeroed` instead.
void set_out(Accelerator& accelerator, const Layout& layout, const Case& secret, std::byte* region,
             bool zeroed = false);

/// Fills an input with new values.
void draw(Accelerator& accelerator, const Slot& slot, Distribution::Reader distribution,
          std::byte* region);

/// Whether it is a floating-point tensor whose values can be changed one at a time.
bool can_distort(const Layout& layout, unsigned input);

/// Changes an input of the region, and any output that starts as that input.
void distort(Accelerator& accelerator, const Layout& layout, unsigned input, Distortion distortion,
             std::byte* region);

}  // namespace cultivar
