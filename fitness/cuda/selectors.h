#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace cultivar::cuda {

/// For each device that a process sees, the value of CUDA_VISIBLE_DEVICES that shows it alone. The
/// process's own value, `inherited`, is known to work, which a MIG instance's UUID may not.
inline std::vector<std::string> selectors_of(std::vector<std::string> uuids,
                                             std::string_view inherited) {
  if (inherited.empty()) return uuids.size() == 1 ? std::vector<std::string>{"0"} : uuids;
  const std::vector<std::string_view> entries = split(inherited, ',');
  for (std::size_t i = 0; i < uuids.size() && i < entries.size(); ++i) uuids[i] = trim(entries[i]);
  return uuids;
}

}  // namespace cultivar::cuda
