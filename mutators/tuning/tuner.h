#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "mutators/tuning/knobs.h"

namespace cultivar {

struct Trial {
  Setting setting;
  std::optional<double> latency;  ///< Empty if it failed, or is still being judged.
  bool failed = false;
};

/// Says whether a setting may be offered, where the space's own requirements cannot.
using Restriction = std::function<bool(const Setting&)>;

/// The `knob` operator: an allowed setting that no trial has, bred from the best ones and guided
/// by all. The written setting comes first. Empty once none can be found, which in a space of up to
/// 65,536 settings means that none is left. The same arguments give the same answer.
/// It offers only those that `permits` accepts.
std::optional<Setting> next_setting(
    const KnobSpace& space, const std::vector<Trial>& trials, std::uint64_t seed,
    const Restriction& permits = [](const Setting&) { return true; });

/// The same for a few microseconds in place of milliseconds: the first offspring of two good
/// settings that `permits` accepts, with no model of the trials.
std::optional<Setting> quick_setting(const KnobSpace& space, const Setting& first,
                                     const Setting& second, std::uint64_t seed,
                                     const Restriction& permits);

}  // namespace cultivar
