#include "tasks/sol/expression.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <variant>

#include "support/error.h"
#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxLength = 1024;
constexpr int kMaxDepth = 64;

/// A Python int, as far as 64 bits go, or a Python float.
using PythonNumber = std::variant<std::int64_t, double>;
/// Holds the result of one operation on two such integers.
using Wide = __int128;

void check_range(bool overflowed) {
  if (overflowed) throw InputError{"the result is out of range; use smaller numbers"};
}

double as_real(const PythonNumber& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

std::int64_t narrowed(Wide number) {
  check_range(number != static_cast<std::int64_t>(number));
  return static_cast<std::int64_t>(number);
}

Wide power(Wide base, Wide exponent) {
  if (exponent == 0) return 1;
  const Wide root = narrowed(power(base, exponent / 2));
  return narrowed(root * root) * (exponent % 2 == 1 ? base : 1);
}

/// Python rounds a quotient down where C++ rounds it towards zero. This is when they differ.
template <typename T>
bool rounded_up(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

Wide on_integers(Wide left, std::string_view operation, Wide right) {
  if (operation == "+") return left + right;
  if (operation == "-") return left - right;
  if (operation == "*") return left * right;
  if (operation == "**") return power(left, right);
  const Wide correction = rounded_up(left % right, right) ? 1 : 0;
  return operation == "%" ? (left % right) + (correction * right) : (left / right) - correction;
}

double on_reals(double left, std::string_view operation, double right) {
  if (operation == "+") return left + right;
  if (operation == "-") return left - right;
  if (operation == "*") return left * right;
  if (operation == "/") return left / right;
  if (operation == "**") return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (rounded_up(remainder, right)) remainder += right;
  return operation == "%" ? remainder : std::round((left - remainder) / right);
}

/// Applies one of + - * / // % ** as Python does. Throws InputError on a division by zero and on a
/// result that is out of range.
PythonNumber calculate(const PythonNumber& left, std::string_view operation,
                       const PythonNumber& right) {
  const bool divides = operation == "/" || operation == "//" || operation == "%";
  const bool inverts = operation == "**" && as_real(right) < 0;
  if ((divides && as_real(right) == 0) || (inverts && as_real(left) == 0)) {
    throw InputError{"it divides by zero; change the expression or the axis"};
  }
  const auto* whole_left = std::get_if<std::int64_t>(&left);
  const auto* whole_right = std::get_if<std::int64_t>(&right);
  if (whole_left != nullptr && whole_right != nullptr && operation != "/" && !inverts) {
    return narrowed(on_integers(*whole_left, operation, *whole_right));
  }
  const double result = on_reals(as_real(left), operation, as_real(right));
  if (std::isnan(result)) throw InputError{"it takes a root of a negative number; change the sign"};
  check_range(std::isinf(result));
  return result;
}

/// Throws InputError if the number has a fraction or is out of range.
std::int64_t whole_value(const PythonNumber& number) {
  if (const auto* whole = std::get_if<std::int64_t>(&number)) return *whole;
  const double real = as_real(number);
  if (real != std::trunc(real)) throw InputError{"{} is not whole; round down with //", real};
  check_range(std::abs(real) >= 0x1p63);
  return static_cast<std::int64_t>(real);
}

/// C++ that works a value out in doubles.
struct Formula {
  Formula(std::string text) : code{std::move(text)} {}
  Formula(const PythonNumber& number) : code{fmt::format("{:#}", as_real(number))} {}

  std::string code;
};

Formula calculate(const Formula& left, std::string_view operation, const Formula& right) {
  if (operation == "//") return fmt::format("__builtin_floor({} / {})", left.code, right.code);
  if (operation == "%")
    return fmt::format("({0} - {1} * __builtin_floor({0} / {1}))", left.code, right.code);
  if (operation == "**") return fmt::format("__builtin_pow({}, {})", left.code, right.code);
  return fmt::format("({} {} {})", left.code, operation, right.code);
}

/// Recursive descent, with a function for each level of precedence from the loosest down.
template <typename Value, typename Axes>
class Evaluator {
 public:
  Evaluator(std::string_view text, const Axes& axes) : rest_{trim(text)}, axes_{&axes} {}

  Value evaluate() {
    Value value = sum();
    if (!rest_.empty()) refuse_syntax("one of + - * / // % **");
    return value;
  }

 private:
  Value sum() {
    Value value = product();
    while (const auto operation = take({"+", "-"})) value = calculate(value, *operation, product());
    return value;
  }

  Value product() {
    Value value = signed_power();
    while (const auto operation = take({"*", "//", "/", "%"})) {
      value = calculate(value, *operation, signed_power());
    }
    return value;
  }

  /// Every cycle of the grammar passes through here, so this is where depth is counted.
  Value signed_power() {
    if (++depth_ > kMaxDepth) throw InputError{"it nests over {} deep; simplify it", kMaxDepth};
    const auto sign = take({"+", "-"});
    Value value = sign ? calculate(PythonNumber{std::int64_t{0}}, *sign, signed_power()) : power();
    --depth_;
    return value;
  }

  Value power() {
    Value base = atom();
    return take({"**"}) ? calculate(base, "**", signed_power()) : base;
  }

  Value atom() {
    if (take({"("})) {
      Value value = sum();
      if (!take({")"})) refuse_syntax("')'");
      return value;
    }
    return rest_.find_first_of("0123456789.") == 0 ? number() : axis();
  }

  Value number() {
    std::int64_t whole = 0;
    double real = 0;
    const auto as_whole = std::from_chars(rest_.begin(), rest_.end(), whole);
    const auto as_real = std::from_chars(rest_.begin(), rest_.end(), real);
    const bool is_whole = as_whole.ptr == as_real.ptr;
    if ((is_whole ? as_whole : as_real).ec != std::errc{}) refuse_syntax("a number within range");
    skip(as_real.ptr - rest_.begin());
    return is_whole ? PythonNumber{whole} : PythonNumber{real};
  }

  Value axis() {
    const std::string_view name{rest_.begin(), std::ranges::find_if_not(rest_, is_word_character)};
    if (name.empty()) refuse_syntax("a number, an axis or '('");
    const auto found = axes_->find(name);
    if (found == axes_->end()) {
      throw InputError{"'{}' is unknown; use const and var axes, and expr axes declared earlier",
                       name};
    }
    skip(name.size());
    return found->second;
  }

  /// Consumes the first of these symbols that comes next.
  std::optional<std::string_view> take(std::initializer_list<std::string_view> symbols) {
    for (const std::string_view symbol : symbols) {
      if (!rest_.starts_with(symbol)) continue;
      skip(symbol.size());
      return symbol;
    }
    return std::nullopt;
  }

  void skip(std::size_t length) { rest_ = trim(rest_.substr(length)); }

  [[noreturn]] void refuse_syntax(std::string_view wanted) const {
    if (rest_.empty()) throw InputError{"it ends too soon; add {}", wanted};
    throw InputError{"cannot read '{}'; write {} there", clip(rest_, 20), wanted};
  }

  std::string_view rest_;
  const Axes* axes_;
  int depth_ = 0;
};

}  // namespace

std::int64_t evaluate_axis(std::string_view expression, const AxisValues& axes) {
  if (expression.size() > kMaxLength) {
    throw InputError{"it is over the limit of {} bytes; split it into several axes", kMaxLength};
  }
  return whole_value(Evaluator<PythonNumber, AxisValues>{expression, axes}.evaluate());
}

std::string axis_in_cpp(std::string_view expression, const AxisCodes& axes) {
  return Evaluator<Formula, AxisCodes>{expression, axes}.evaluate().code;
}

std::string axis_in_python(std::string_view expression, const AxisCodes& axes) {
  std::string code;
  while (!expression.empty()) {
    const std::string_view word{expression.begin(),
                                std::ranges::find_if_not(expression, is_word_character)};
    const std::string_view token = word.empty() ? expression.substr(0, 1) : word;
    const auto axis = axes.find(word);
    code += axis != axes.end() ? axis->second : std::string{token};
    expression.remove_prefix(token.size());
  }
  return "(" + code + ")";
}

}  // namespace cultivar
