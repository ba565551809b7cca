#pragma once

// When one value of an output is right. The host and the device compile this same header.

#include "fitness/element.h"

namespace cultivar {

constexpr std::uint64_t kNowhere = ~std::uint64_t{0};

/// An error of this many times the tolerance is no matter of rounding.
constexpr double kGross = 8;

/// The values that are not finite, and are right where the reference has the same.
enum class NonFinite : std::uint8_t { none, negative_infinity, infinities, all };

/// An output beside what it should be.
struct Comparison {
  const void* actual;  ///< Null stands for an output whose every value is `level`.
  const void* expected;
  std::uint64_t values;
  Format format;
  double atol;
  double rtol;
  NonFinite non_finite;
  double level = 0;

  [[nodiscard]] CULTIVAR_ANYWHERE double allowed(double right) const {
    return atol + (rtol * fabs(right));
  }

  /// A level output is taken to have these right, so that only its finite values are on trial.
  [[nodiscard]] CULTIVAR_ANYWHERE bool exempts(double found, double right) const {
    if (fabs(right) <= DBL_MAX) return false;
    const bool is_nan = !(fabs(right) > DBL_MAX);
    const NonFinite needed = is_nan      ? NonFinite::all
                             : right < 0 ? NonFinite::negative_infinity
                                         : NonFinite::infinities;
    return non_finite >= needed &&
           (actual == nullptr || (is_nan ? !(fabs(found) >= 0) : found == right));
  }
};

/// What comparing some of an output's values has found. The sums are over the finite pairs.
struct Tally {
  std::uint64_t mismatched = 0;  ///< Counts the non-finite ones too.
  std::uint64_t non_finite = 0;
  std::uint64_t exempt = 0;  ///< Not finite, and the same on both sides, where that is allowed.
  std::uint64_t first_mismatched = kNowhere;
  std::uint64_t last_mismatched = 0;
  std::uint64_t first_non_finite = kNowhere;
  std::uint64_t first_gross = kNowhere;
  double worst_error = 0;
  double expected_sum = 0;
  double expected_squares = 0;
  double error_squares = 0;
  bool actual_nonzero = false;
  bool expected_nonzero = false;

  /// Takes indices in rising order.
  CULTIVAR_ANYWHERE void add(const Comparison& pair, std::uint64_t i, double actual,
                             double expected) {
    actual_nonzero |= actual != 0;
    expected_nonzero |= expected != 0;
    // Closeness must be shown: a NaN fails every comparison, and so fails here.
    const double error = fabs(actual - expected);
    if (error <= DBL_MAX) {
      if (error > worst_error) worst_error = error;
      expected_sum += expected;
      expected_squares += expected * expected;
      error_squares += error * error;
      if (error <= pair.allowed(expected)) return;
      if (first_gross == kNowhere && error > kGross * pair.allowed(expected)) first_gross = i;
    } else if (pair.exempts(actual, expected)) {
      ++exempt;
      return;
    } else if (non_finite++ == 0) {
      first_non_finite = i;
    }
    if (mismatched++ == 0) first_mismatched = i;
    last_mismatched = i;
  }

  /// As the other, reading both values in `format`, which is the pair's.
  CULTIVAR_ANYWHERE void add(const Comparison& pair, std::uint64_t i, Format format) {
    add(pair, i, pair.actual == nullptr ? pair.level : load_value(format, pair.actual, i),
        load_value(format, pair.expected, i));
  }

  CULTIVAR_ANYWHERE void merge(const Tally& other) {
    mismatched += other.mismatched;
    non_finite += other.non_finite;
    exempt += other.exempt;
    if (other.first_mismatched < first_mismatched) first_mismatched = other.first_mismatched;
    if (other.last_mismatched > last_mismatched) last_mismatched = other.last_mismatched;
    if (other.first_non_finite < first_non_finite) first_non_finite = other.first_non_finite;
    if (other.first_gross < first_gross) first_gross = other.first_gross;
    if (other.worst_error > worst_error) worst_error = other.worst_error;
    expected_sum += other.expected_sum;
    expected_squares += other.expected_squares;
    error_squares += other.error_squares;
    actual_nonzero |= other.actual_nonzero;
    expected_nonzero |= other.expected_nonzero;
  }

  /// The errors' root mean square, over the right values'.
  [[nodiscard]] double relative_error() const {
    return error_squares == 0 ? 0 : std::sqrt(error_squares / expected_squares);
  }
};

}  // namespace cultivar
