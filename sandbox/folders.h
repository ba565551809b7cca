#pragma once

#include <vector>

#include "protocol/fields.h"
#include "support/files.h"
#include "support/text.h"

namespace cultivar {

/// Of a setting such as `worker.readable`.
inline std::vector<fs::path> folders_in(capnp::Text::Reader list) {
  std::vector<fs::path> folders;
  for (const std::string_view folder : split(view(list), ':')) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder).lexically_normal());
  }
  return folders;
}

}  // namespace cultivar
