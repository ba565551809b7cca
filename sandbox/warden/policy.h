#pragma once

#include <string>
#include <string_view>

#include "sandbox/sandbox.h"

namespace cultivar {

/// What a warden does for its command, besides outliving it.
struct WardenPolicy {
  /// The variable that carries it to the warden, and from there to a fork server.
  static constexpr const char* kVariable = "CULTIVAR_POLICY";

  int landlock_abi = 0;  ///< Zero: the warden confines nothing.
  fs::path temporary;    ///< Where to make the command's scratch folder. Empty: it gets none.
  bool starts_in_scratch = false;
  Access access;

  /// Throws InputError for a path with a line break in it.
  [[nodiscard]] std::string text() const;
  static WardenPolicy parse(std::string_view text);
};

}  // namespace cultivar
