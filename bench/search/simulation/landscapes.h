#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "bench/search/simulation/scripted_kernel.h"

/// Made-up tasks, on which what a search could find is known. docs/search.md describes each.
namespace cultivar {

/// A change that a model may think of.
struct ScriptedIdea {
  double factor = 1;            ///< On its stage's time.
  unsigned strategy = 0;        ///< Which of the four it belongs to.
  bool is_local = false;        ///< It can be made within one region.
  std::uint64_t needs = 0;      ///< The steps that must be there first.
  std::uint64_t barred_by = 0;  ///< The steps that rule it out.

  [[nodiscard]] bool fits(std::uint64_t steps) const {
    return (steps & needs) == needs && (steps & barred_by) == 0;
  }
};

/// One way to write a stage, and the steps by which that can be improved.
struct ScriptedDesign {
  double latency_us = 0;
  unsigned strategy = 0;
  Language language = Language::CUDA;
  std::vector<ScriptedIdea> steps;
};

struct ScriptedLandscape {
  /// What speed-ups are counted from: the starting kernel's time, or that of a middling design.
  static constexpr double kNominalUs = 100;

  /// The designs of each stage. A draft takes the one at the same position for all its stages.
  std::vector<std::vector<ScriptedDesign>> stages;
  /// Ideas that gain nothing on any design, the model's favourite first.
  std::vector<ScriptedIdea> useless;
  std::optional<ScriptedKernel> start;
  double screen_noise = 0.01;
  double round_noise = 0.005;

  [[nodiscard]] double stage_us(const ScriptedKernel& kernel, unsigned stage) const;
  [[nodiscard]] double latency_us(const ScriptedKernel& kernel) const;
};

/// Throws InputError for an unknown name.
ScriptedLandscape make_landscape(std::string_view name, std::uint64_t seed);

}  // namespace cultivar
