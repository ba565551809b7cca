#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/source/tokens.h"

namespace cultivar {

/// The code in a part of a reply whose fences cannot be trusted, told from prose by its form.
struct Passages {
  std::vector<std::string> whole;  ///< Each run of code lines whose brackets all close.
  bool ends_unfinished = false;    ///< The text ends within a bracket, a comment or a string.
  bool has_fence_mark = false;     ///< Outside the code's comments and strings.
};

Passages passages_in(std::string_view text, Syntax syntax);

}  // namespace cultivar
