#pragma once

#include <vector>

#include "fitness/judge/case.h"

namespace cultivar {

/// What an input's values are like, which decides how they may be changed and stay valid.
enum class InputKind {
  opaque,    ///< A scalar, an empty tensor, or packed values.
  normal,    ///< Floats of about a standard normal distribution.
  real,      ///< Any other floats.
  constant,  ///< One float throughout.
  mask,      ///< Zero and one, or zero and a very negative number.
  whole,     ///< Other whole numbers: indices, lengths or offsets, in any dtype.
};

/// Whether changing each value a little leaves an input of the same kind.
constexpr bool is_continuous(InputKind kind) {
  return kind == InputKind::normal || kind == InputKind::real || kind == InputKind::constant;
}

/// Of a random input by its distribution, and of any other by its first values in this case.
std::vector<InputKind> kinds_of_inputs(Accelerator& accelerator, const Layout& layout,
                                       const Case& sample);

}  // namespace cultivar
