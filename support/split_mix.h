#pragma once

#include <cstdint>

namespace cultivar {

/// The SplitMix64 generator, for a few draws from a fresh seed: std::mt19937_64 takes microseconds
/// to start.
struct SplitMix {
  std::uint64_t state;

  std::uint64_t operator()() {
    std::uint64_t mixed = state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }
};

}  // namespace cultivar
