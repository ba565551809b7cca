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

/// The same, of the last such function. Also empty if that takes any number, as with `*arguments`.
std::optional<std::vector<std::string>> python_fixed_parameters(std::string_view source,
                                                                std::string_view function);

/// Whether the source gives this name a value at its top level, by `def`, `class`, `=` or `import`.
bool python_defines(std::string_view source, std::string_view name);

}  // namespace cultivar
