#include "tasks/sol/number.h"

#include <cmath>

#include "support/error.h"

namespace cultivar {
namespace {

void check_range(bool overflowed) {
  if (overflowed) throw InputError{"the result is out of range; use smaller numbers"};
}

double as_real(const PythonNumber& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

std::int64_t product(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  check_range(__builtin_mul_overflow(left, right, &result));
  return result;
}

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent == 0) return 1;
  const std::int64_t root = power(base, exponent / 2);
  return product(product(root, root), exponent % 2 == 1 ? base : 1);
}

/// Python rounds a quotient down where C++ rounds it towards zero. This is when they differ.
template <typename T>
bool rounded_up(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

std::int64_t on_integers(std::int64_t left, std::string_view operation, std::int64_t right) {
  if (operation == "+" || operation == "-") {
    std::int64_t result = 0;
    check_range(operation == "+" ? __builtin_add_overflow(left, right, &result)
                                 : __builtin_sub_overflow(left, right, &result));
    return result;
  }
  if (operation == "*") return product(left, right);
  if (operation == "**") return power(left, right);
  // The processor traps on the smallest integer divided by -1.
  if (right == -1) return operation == "%" ? 0 : product(left, -1);
  const std::int64_t correction = rounded_up(left % right, right) ? 1 : 0;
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

}  // namespace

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
    return on_integers(*whole_left, operation, *whole_right);
  }
  const double result = on_reals(as_real(left), operation, as_real(right));
  if (std::isnan(result)) throw InputError{"it takes a root of a negative number; change the sign"};
  check_range(std::isinf(result));
  return result;
}

std::int64_t whole_value(const PythonNumber& number) {
  if (const auto* whole = std::get_if<std::int64_t>(&number)) return *whole;
  const double real = as_real(number);
  if (real != std::trunc(real)) throw InputError{"{} is not whole; round down with //", real};
  check_range(std::abs(real) >= 0x1p63);
  return static_cast<std::int64_t>(real);
}

}  // namespace cultivar
