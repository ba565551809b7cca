#pragma once

#include <cstdint>
#include <string>

namespace cultivar::cuda {

/// What in NVML's mask of reasons for a lowered clock spoils a measurement. Empty if nothing does.
/// The power cap does not: any large matrix product meets it, in use as well as here.
inline std::string throttling_in(std::uint64_t reasons) {
  constexpr std::uint64_t kHardwareSlowdown = 0x08;
  constexpr std::uint64_t kThermal = 0x20 | 0x40;
  constexpr std::uint64_t kPowerBrake = 0x80;
  if ((reasons & kThermal) != 0) return "the GPU was throttled for heat";
  if ((reasons & (kHardwareSlowdown | kPowerBrake)) != 0)
    return "the GPU's power supply throttled it";
  return {};
}

/// That mask for the GPU with this UUID. Zero where NVML does not say.
std::uint64_t clock_reasons(const std::string& uuid);

}  // namespace cultivar::cuda
