#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace cultivar {

using AxisValues = std::map<std::string, std::int64_t, std::less<>>;

/// The value of an `expr` axis: decimal numbers, axes, parentheses, signs and + - * / // % **, all
/// as in Python, except that integers stop at 64 bits.
/// Throws InputError, with the cause and the remedy but no place, unless the value is whole.
std::int64_t evaluate_axis(std::string_view expression, const AxisValues& axes);

/// The code that gives each axis.
using AxisCodes = std::map<std::string, std::string, std::less<>>;

/// An expression that has been evaluated before, as code. The C++ is over doubles, and needs
/// `modulo`.
std::string axis_in_cpp(std::string_view expression, const AxisCodes& axes);
std::string axis_in_python(std::string_view expression, const AxisCodes& axes);

}  // namespace cultivar
