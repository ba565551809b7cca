#pragma once

#include <string>
#include <vector>

#include "protocol/profile.capnp.h"

/// A profile in words, the same for a person and a model.
namespace cultivar {

/// "memory-bound (memory at 91% of its peak, ...)". Empty if it has no evidence.
std::string bottleneck_text(Profile::Reader profile);

/// A row of titles, then one for each.
std::vector<std::vector<std::string>> launch_rows(capnp::List<Launch>::Reader launches);

/// A line on each of its stalls, under a heading. Empty if it has none.
std::string stalls_text(Profile::Reader profile);

/// "4180 GB/s and 760 TFLOP/s"
std::string ceilings_text(Survey::Reader survey);

}  // namespace cultivar
