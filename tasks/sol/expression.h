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

}  // namespace cultivar
