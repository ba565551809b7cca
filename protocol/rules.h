#pragma once

#include <string_view>

#include "protocol/fields.h"
#include "protocol/settings.capnp.h"

/// The values of `judge.rules`. All but the first are a leaderboard's.
namespace cultivar {

constexpr std::string_view kStrictRules = "strict";
constexpr std::string_view kSolExecBenchRules = "sol-execbench";
constexpr std::string_view kKernelBenchRules = "kernelbench";
constexpr std::string_view kGpuModeRules = "gpu-mode";

/// Whether a call's launches overlap a flush of the cache, from whose end its time runs.
constexpr bool starts_behind_flush(std::string_view rules) {
  return rules == kKernelBenchRules || rules == kGpuModeRules;
}

inline bool is_strict(JudgeSettings::Reader settings) {
  return view(settings.getRules()) == kStrictRules;
}

}  // namespace cultivar
