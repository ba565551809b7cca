#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

/// The names of a top-level function's positional parameters, found without running Python.
/// Empty if the source defines no such function.
std::optional<std::vector<std::string>> python_parameters(std::string_view source,
                                                          std::string_view function);

}  // namespace cultivar
