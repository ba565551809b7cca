#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// One text for the variants whose sources differ only in the values of their knobs.
struct SharedSource {
  std::vector<std::uint64_t> variants;
  /// Where they differ, it has `CHOICE(4, 8, 8)`, with a value for each. It has no annotations, so
  /// nothing in it is tuned or edited as the variants were.
  std::string text;
};

/// In the order of their first variants. `choice` is the name to write for CHOICE, which no variant
/// may use. Every variant's knobs must be readable.
std::vector<SharedSource> share_sources(const std::map<std::uint64_t, Record<Kernel>>& variants,
                                        std::string_view choice);

}  // namespace cultivar
