#pragma once

#include <cstddef>
#include <cstdint>

#include "fitness/input_recipe.h"
#include "fitness/tally.h"

/// The judge's own kernels. Each function launches on the default stream and does not wait.
namespace cultivar::cuda {

constexpr unsigned kMostTallies = 1024;

void launch_generate(void* to, const InputRecipe& recipe);
void launch_distort(void* tensor, const Distortion& distortion);

/// Returns how many of `tallies` it fills, which together cover the output.
unsigned launch_compare(const Comparison& comparison, Tally* tallies);

/// Lowers `first` to the offset of the first byte that differs.
void launch_first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                             std::uint64_t* first);

/// Adds to `sum` a number that depends on the key and on every byte. `from` is a multiple of 16.
void launch_checksum(const std::byte* from, std::uint64_t bytes, std::uint64_t key,
                     std::uint64_t* sum);

/// Writes the device's clock.
void launch_stamp(std::uint64_t* nanoseconds);

/// Watches the device's clock for so long, and writes how much of that time it was not running.
void launch_vigil(std::uint64_t nanoseconds, std::uint64_t* lost_nanoseconds);

}  // namespace cultivar::cuda
