#pragma once

#include <array>
#include <string_view>

#include "protocol/evaluate.capnp.h"

namespace cultivar::neuron {

constexpr const char* kInstallation = "/opt/aws/neuron";
/// Reserves cores for a process.
constexpr const char* kCoresVariable = "NEURON_RT_VISIBLE_CORES";
/// How many physical cores make one logical core.
constexpr const char* kPairingVariable = "NEURON_LOGICAL_NC_CONFIG";

/// What AWS publishes of one physical core.
struct Chip {
  std::string_view name;  ///< As NKI names it as a target.
  std::string_view title;
  bool pairs_cores;
  int partition_kib;  ///< Of SBUF.
  int most_moving;    ///< The free size of a product's moving operand.
  double dma_gigabytes;
  double teraflops_8, teraflops_16, teraflops_32;  ///< By the width of the operands.
};

inline constexpr std::array kChips{
    Chip{"trn1", "Trainium", false, 192, 512, 272, 92, 92, 23},
    Chip{"trn2", "Trainium2", true, 224, 512, 368, 158, 79, 20},
    Chip{"trn3", "Trainium3", true, 256, 4096, 528, 315, 79, 20},
};

/// Those that make up the one logical core that a kernel gets.
inline unsigned physical_cores(Device::Reader device) {
  return device.getUnits() == 0 ? 1 : device.getUnits();
}

}  // namespace cultivar::neuron
