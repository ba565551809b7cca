#include "tasks/sol/expression.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>

#include "support/error.h"
#include "support/source/tokens.h"
#include "support/text.h"
#include "tasks/sol/number.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxLength = 1024;
constexpr int kMaxDepth = 64;

/// C++ that works a value out in doubles.
struct Formula {
  Formula(std::string text) : code{std::move(text)} {}
  Formula(const PythonNumber& number)
      : code{std::visit([](auto value) { return fmt::format("{:#}", static_cast<double>(value)); },
                        number)} {}

  std::string code;
};

using cultivar::calculate;

Formula calculate(const Formula& left, std::string_view operation, const Formula& right) {
  if (operation == "//") return fmt::format("__builtin_floor({} / {})", left.code, right.code);
  if (operation == "%") return fmt::format("modulo({}, {})", left.code, right.code);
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
