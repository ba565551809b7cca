#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"
#include "tasks/field.h"
#include "tasks/warnings.h"

namespace cultivar {

/// The format ignores keys that it does not know, which would leave a misspelling unnoticed.
inline void warn_of_unknown_keys(const Field& object, const std::vector<std::string>& known,
                                 std::string_view place, Warnings& warnings) {
  for (const Field& member : object.members()) {
    if (std::ranges::find(known, member.key()) != known.end()) continue;
    warnings.add("{}: '{}' is ignored, as it is by the official harness; {}", place, member.key(),
                 known.empty() ? "remove it" : suggestion(member.key(), known));
  }
}

}  // namespace cultivar
