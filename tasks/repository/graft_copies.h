#pragma once

#include <string>
#include <string_view>

#include "tasks/kernel/python_text.h"

namespace cultivar {

/// What a function needs from one version of some files, to stand beside another version's.
struct GraftCopies {
  TextFiles files;        ///< Those of `base`, each with its copies at the end.
  std::string prototype;  ///< Of the function's copy.
  bool keeps_state;       ///< Whether that copy keeps anything between calls.
};

/// A copy whose name is taken gets `suffix`. `prototype` is the function's, as `variant` has it.
/// Throws InputError if both versions would need the same state.
GraftCopies copy_function(const TextFiles& base, const TextFiles& variant,
                          std::string_view function, std::string_view prototype,
                          const std::string& suffix);

}  // namespace cultivar
