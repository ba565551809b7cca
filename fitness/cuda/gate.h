#pragma once

#include <memory>

#include "fitness/judge/timing/gate.h"

namespace cultivar::cuda {

/// For the device that is open. Throws Unavailable.
std::unique_ptr<Gate> make_gate();

}  // namespace cultivar::cuda
