#include "mutators/tuning/expression.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Integer = std::int64_t;
using Value = std::optional<Integer>;
using Variables = std::span<const Integer>;
using LookUp = std::function<Meaning(std::string_view)>;

/// Bounds recursion and the cost of evaluating, even for constants defined in a circle.
constexpr int kMostOperands = 256;

/// Empty if the result does not fit.
template <typename Function>
Value checked(Integer a, Integer b) {
  const __int128 exact = Function{}(static_cast<__int128>(a), b);
  const auto result = static_cast<Integer>(exact);
  return result == exact ? result : Value{};
}

Value divide(Integer a, Integer b) { return b != 0 ? checked<std::divides<>>(a, b) : Value{}; }
Value modulo(Integer a, Integer b) { return divide(a, b) ? a % b : Value{}; }

Value shift_left(Integer a, Integer b) {
  return b >= 0 && b < 63 ? checked<std::multiplies<>>(a, Integer{1} << b) : Value{};
}
Value shift_right(Integer a, Integer b) { return b >= 0 && b < 64 ? a >> b : Value{}; }

struct BinaryOperator {
  std::string_view spelling;
  int precedence;
  Value (*apply)(Integer, Integer);
};

constexpr int kOr = 1;
constexpr int kAnd = 2;
constexpr int kOrdering = 7;

constexpr std::array<BinaryOperator, 21> kBinaryOperators{{
    {"||", kOr, checked<std::logical_or<>>},
    {"or", kOr, checked<std::logical_or<>>},
    {"&&", kAnd, checked<std::logical_and<>>},
    {"and", kAnd, checked<std::logical_and<>>},
    {"|", 3, checked<std::bit_or<>>},
    {"^", 4, checked<std::bit_xor<>>},
    {"&", 5, checked<std::bit_and<>>},
    {"==", 6, checked<std::equal_to<>>},
    {"!=", 6, checked<std::not_equal_to<>>},
    {"<", kOrdering, checked<std::less<>>},
    {"<=", kOrdering, checked<std::less_equal<>>},
    {">", kOrdering, checked<std::greater<>>},
    {">=", kOrdering, checked<std::greater_equal<>>},
    {"<<", 8, shift_left},
    {">>", 8, shift_right},
    {"+", 9, checked<std::plus<>>},
    {"-", 9, checked<std::minus<>>},
    {"*", 10, checked<std::multiplies<>>},
    {"/", 10, divide},
    {"//", 10, divide},
    {"%", 10, modulo},
}};

constexpr std::array<std::pair<std::string_view, Integer>, 17> kTypeSizes{{
    {"char", 1},
    {"int8_t", 1},
    {"uint8_t", 1},
    {"short", 2},
    {"half", 2},
    {"__half", 2},
    {"__nv_bfloat16", 2},
    {"uint16_t", 2},
    {"float", 4},
    {"int", 4},
    {"int32_t", 4},
    {"uint32_t", 4},
    {"double", 8},
    {"int64_t", 8},
    {"float2", 8},
    {"float4", 16},
    {"uint4", 16},
}};

Expression constant(Integer value) {
  return [value](Variables) { return value; };
}

Expression combine(Expression left, std::string_view spelling, Expression right) {
  const auto* op = std::ranges::find(kBinaryOperators, spelling, &BinaryOperator::spelling);
  return [op, left = std::move(left), right = std::move(right)](Variables variables) -> Value {
    const Value a = left(variables);
    if (!a) return a;
    if (op->precedence == kOr && *a != 0) return 1;
    if (op->precedence == kAnd && *a == 0) return 0;
    const Value b = right(variables);
    return b ? op->apply(*a, *b) : b;
  };
}

class Parser {
 public:
  Parser(std::string_view text, const LookUp& look_up, int& operands)
      : tokens_{tokens_of(text, Syntax::python)}, look_up_{look_up}, operands_{operands} {}

  Expression whole() {
    Expression expression = conditional();
    if (!peek().empty() && peek() != "(") throw unexpected("an operator");
    return expression;
  }

 private:
  Expression conditional() {
    Expression test = binary(kOr);
    if (!accept("?")) return test;
    Expression yes = conditional();
    expect(":");
    return [test = std::move(test), yes = std::move(yes), no = conditional()](Variables variables) {
      const Value choice = test(variables);
      if (!choice) return choice;
      return *choice != 0 ? yes(variables) : no(variables);
    };
  }

  Expression binary(int least_precedence) {
    Expression left = operand();
    for (int previous = 0;;) {
      const auto* op = std::ranges::find(kBinaryOperators, peek(), &BinaryOperator::spelling);
      if (op == kBinaryOperators.end() || op->precedence < least_precedence) return left;
      if (std::exchange(previous, op->precedence) == kOrdering && op->precedence == kOrdering) {
        throw InputError{"comparisons cannot be chained; join them with &&"};
      }
      ++next_;
      left = combine(std::move(left), op->spelling, binary(op->precedence + 1));
    }
  }

  Expression operand() {
    if (++operands_ > kMostOperands) {
      throw InputError{"the expression is too long, or defined by itself; simplify it"};
    }
    if (accept("not")) return combine(constant(0), "==", binary(kAnd + 1));
    if (accept("!")) return combine(constant(0), "==", operand());
    if (accept("-")) return combine(constant(0), "-", operand());
    if (accept("~")) return combine(constant(-1), "^", operand());
    if (accept("+")) return operand();
    if (accept("sizeof")) return type_size();
    if (accept("(")) {
      Expression inner = conditional();
      expect(")");
      return inner;
    }
    if (const Value literal = integer_literal(peek())) {
      ++next_;
      return constant(*literal);
    }
    return named();
  }

  Expression named() {
    if (peek().empty() || tokens_[next_].kind != Token::Kind::word) {
      throw unexpected("an integer or a name");
    }
    const Meaning meaning = look_up_(tokens_[next_++].text);
    if (const auto* text = std::get_if<std::string_view>(&meaning)) {
      return Parser{*text, look_up_, operands_}.whole();
    }
    return [at = std::get<std::size_t>(meaning)](Variables variables) { return variables[at]; };
  }

  Expression type_size() {
    expect("(");
    for (const auto& [type, size] : kTypeSizes) {
      if (!accept(type)) continue;
      expect(")");
      return constant(size);
    }
    throw InputError{"the size of '{}' is not known here; write it as a number", clip(peek(), 40)};
  }

  [[nodiscard]] std::string_view peek() const {
    return next_ < tokens_.size() ? tokens_[next_].text : std::string_view{};
  }

  bool accept(std::string_view spelling) {
    if (peek() != spelling) return false;
    ++next_;
    return true;
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) throw unexpected(fmt::format("'{}'", spelling));
  }

  [[nodiscard]] InputError unexpected(std::string_view wanted) const {
    const std::string found = peek().empty() ? "the end" : fmt::format("'{}'", clip(peek(), 40));
    return InputError{"expected {} but found {}; write an integer expression as in C", wanted,
                      found};
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  const LookUp& look_up_;
  int& operands_;
};

}  // namespace

Expression parse_expression(std::string_view text, const LookUp& look_up) {
  int operands = 0;
  return Parser{text, look_up, operands}.whole();
}

}  // namespace cultivar
