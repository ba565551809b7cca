#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

namespace cultivar {

/// An integer expression as a function of its variables. Empty where it divides by zero or
/// overflows 64 bits.
using Expression = std::function<std::optional<std::int64_t>(std::span<const std::int64_t>)>;

/// What a name stands for: the position of a variable, or the text of another expression.
using Meaning = std::variant<std::size_t, std::string_view>;

/// Reads an expression with C's operators and precedence, Python's `and`, `or`, `not` and `//`, and
/// `sizeof` of a basic type. A remark in parentheses may follow it. The result refers to none of
/// the arguments. Throws InputError, as `look_up` should for a name that it does not know.
Expression parse_expression(std::string_view text,
                            const std::function<Meaning(std::string_view)>& look_up);

}  // namespace cultivar
