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

inline bool is_strict(JudgeSettings::Reader settings) {
  return view(settings.getRules()) == kStrictRules;
}

}  // namespace cultivar
