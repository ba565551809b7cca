#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

namespace cultivar {

/// A Python int, as far as 64 bits go, or a Python float.
using PythonNumber = std::variant<std::int64_t, double>;

/// Applies one of + - * / // % ** as Python does. Throws InputError on a division by zero and on a
/// result that is out of range.
PythonNumber calculate(const PythonNumber& left, std::string_view operation,
                       const PythonNumber& right);

/// Throws InputError if the number has a fraction or is out of range.
std::int64_t whole_value(const PythonNumber& number);

}  // namespace cultivar
