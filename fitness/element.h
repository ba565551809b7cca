#pragma once

// One element of any dtype: how it is read and written.
// The host and the device compile this same header.

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define CULTIVAR_ANYWHERE __host__ __device__
#else
#define CULTIVAR_ANYWHERE
#endif

namespace cultivar {

/// Each real Dtype, in the same order, for device code: nvcc cannot compile Cap'n Proto's headers.
enum class Format : std::uint16_t {
  FLOAT64,
  FLOAT32,
  FLOAT16,
  BFLOAT16,
  FLOAT8_E4M3FN,
  FLOAT8_E5M2,
  FLOAT4_E2M1,
  INT64,
  INT32,
  INT16,
  INT8,
  BOOL,
  UINT8,
  UINT16,
  UINT32,
  UINT64,
  FLOAT8_E4M3FNUZ,
  FLOAT8_E5M2FNUZ,
  FLOAT8_E8M0FNU
};

/// A floating-point format of 16 bits or fewer.
struct SmallFloat {
  int exponent_bits;
  int fraction_bits;
  unsigned largest;           ///< The greatest finite magnitude's bits.
  bool has_infinity;          ///< Whether the next pattern up is infinity. All others are NaN.
  bool has_one_zero = false;  ///< Negative zero's pattern is NaN, and the bias is one more.

  [[nodiscard]] CULTIVAR_ANYWHERE int bias() const {
    return (1 << (exponent_bits - 1)) - (has_one_zero ? 0 : 1);
  }
  [[nodiscard]] CULTIVAR_ANYWHERE unsigned sign_bit() const {
    return 1U << (exponent_bits + fraction_bits);
  }

  [[nodiscard]] CULTIVAR_ANYWHERE float decode(unsigned bits) const {
    if (has_one_zero && bits == sign_bit()) return NAN;
    const unsigned magnitude = bits & (sign_bit() - 1);
    float value = has_infinity && magnitude == largest + 1 ? INFINITY : NAN;
    if (magnitude <= largest) {
      const int exponent = static_cast<int>(magnitude >> fraction_bits);
      const int normal = exponent > 0 ? exponent : 1;
      const unsigned significand = magnitude - (static_cast<unsigned>(normal - 1) << fraction_bits);
      value = ldexpf(static_cast<float>(significand), normal - bias() - fraction_bits);
    }
    return (bits & sign_bit()) != 0 ? -value : value;
  }

  /// Rounds a finite value to nearest, ties to even, and saturates.
  [[nodiscard]] CULTIVAR_ANYWHERE unsigned encode(float value) const {
    const int exponent = ilogbf(value) > 1 - bias() ? ilogbf(value) : 1 - bias();
    const auto significand =
        static_cast<unsigned>(rintf(ldexpf(fabsf(value), fraction_bits - exponent)));
    const unsigned magnitude =
        (static_cast<unsigned>(exponent + bias() - 1) << fraction_bits) + significand;
    const bool is_signed = value < 0 && (magnitude != 0 || !has_one_zero);
    return (magnitude < largest ? magnitude : largest) | (is_signed ? sign_bit() : 0);
  }
};

CULTIVAR_ANYWHERE inline SmallFloat small_float(Format format) {
  switch (format) {
    case Format::FLOAT16:
      return {5, 10, 0x7BFF, true};
    case Format::BFLOAT16:
      return {8, 7, 0x7F7F, true};
    case Format::FLOAT8_E4M3FN:
      return {4, 3, 0x7E, false};
    case Format::FLOAT8_E5M2:
      return {5, 2, 0x7B, true};
    case Format::FLOAT8_E4M3FNUZ:
      return {4, 3, 0x7F, false, true};
    case Format::FLOAT8_E5M2FNUZ:
      return {5, 2, 0x7F, false, true};
    default:
      return {2, 1, 0x7, false};
  }
}

/// FP4 packs two values into an element. Indices in this header count values.
CULTIVAR_ANYWHERE inline std::uint64_t values_per_element(Format format) {
  return format == Format::FLOAT4_E2M1 ? 2 : 1;
}

CULTIVAR_ANYWHERE inline double load_value(Format format, const void* data, std::uint64_t i) {
  const auto* bytes = static_cast<const std::uint8_t*>(data);
  switch (format) {
    case Format::FLOAT64:
      return static_cast<const double*>(data)[i];
    case Format::FLOAT32:
      return static_cast<const float*>(data)[i];
    case Format::FLOAT16:
      return small_float(format).decode(static_cast<const std::uint16_t*>(data)[i]);
    case Format::BFLOAT16: {
      const std::uint32_t bits = std::uint32_t{static_cast<const std::uint16_t*>(data)[i]} << 16;
      float value = 0;
      memcpy(&value, &bits, sizeof value);
      return value;
    }
    case Format::FLOAT8_E4M3FN:
    case Format::FLOAT8_E5M2:
    case Format::FLOAT8_E4M3FNUZ:
    case Format::FLOAT8_E5M2FNUZ:
      return small_float(format).decode(bytes[i]);
    case Format::FLOAT8_E8M0FNU:
      return bytes[i] == 0xFF ? static_cast<double>(NAN) : ldexp(1.0, bytes[i] - 127);
    case Format::FLOAT4_E2M1:
      return small_float(format).decode((bytes[i / 2] >> (i % 2 * 4)) & 0xFU);
    case Format::INT64:
      return static_cast<double>(static_cast<const std::int64_t*>(data)[i]);
    case Format::INT32:
      return static_cast<const std::int32_t*>(data)[i];
    case Format::INT16:
      return static_cast<const std::int16_t*>(data)[i];
    case Format::INT8:
      return static_cast<const std::int8_t*>(data)[i];
    case Format::UINT8:
      return bytes[i];
    case Format::UINT16:
      return static_cast<const std::uint16_t*>(data)[i];
    case Format::UINT32:
      return static_cast<const std::uint32_t*>(data)[i];
    case Format::UINT64:
      return static_cast<double>(static_cast<const std::uint64_t*>(data)[i]);
    case Format::BOOL:
      // Any other byte is poison that the kernel left in place.
      return bytes[i] <= 1 ? static_cast<double>(bytes[i]) : NAN;
  }
  return NAN;
}

/// An FP4 element's two values must be stored by one thread, the even one first.
CULTIVAR_ANYWHERE inline void store_value(Format format, void* data, std::uint64_t i,
                                          double value) {
  auto* bytes = static_cast<std::uint8_t*>(data);
  const auto single = static_cast<float>(value < -FLT_MAX ? -FLT_MAX : value);
  switch (format) {
    case Format::FLOAT64:
      static_cast<double*>(data)[i] = value;
      break;
    case Format::FLOAT32:
      static_cast<float*>(data)[i] = single;
      break;
    case Format::FLOAT16:
    case Format::BFLOAT16:
      static_cast<std::uint16_t*>(data)[i] = small_float(format).encode(single);
      break;
    case Format::FLOAT8_E4M3FN:
    case Format::FLOAT8_E5M2:
    case Format::FLOAT8_E4M3FNUZ:
    case Format::FLOAT8_E5M2FNUZ:
      bytes[i] = small_float(format).encode(single);
      break;
    case Format::FLOAT8_E8M0FNU:
      // The nearest power of two.
      bytes[i] = ilogbf(fminf(fmaxf(fabsf(single) * (4.0F / 3), 0x1p-127F), 0x1p127F)) + 127;
      break;
    case Format::FLOAT4_E2M1: {
      const unsigned nibble = small_float(format).encode(single);
      bytes[i / 2] = i % 2 == 0 ? nibble : bytes[i / 2] | (nibble << 4);
      break;
    }
    case Format::INT64:
      static_cast<std::int64_t*>(data)[i] = static_cast<std::int64_t>(value);
      break;
    case Format::INT32:
      static_cast<std::int32_t*>(data)[i] = static_cast<std::int32_t>(value);
      break;
    case Format::INT16:
      static_cast<std::int16_t*>(data)[i] = static_cast<std::int16_t>(value);
      break;
    case Format::UINT8:
      bytes[i] = static_cast<std::uint8_t>(value);
      break;
    case Format::UINT16:
      static_cast<std::uint16_t*>(data)[i] = static_cast<std::uint16_t>(value);
      break;
    case Format::UINT32:
      static_cast<std::uint32_t*>(data)[i] = static_cast<std::uint32_t>(value);
      break;
    case Format::UINT64:
      static_cast<std::uint64_t*>(data)[i] = static_cast<std::uint64_t>(value);
      break;
    case Format::INT8:
    case Format::BOOL:
      static_cast<std::int8_t*>(data)[i] = static_cast<std::int8_t>(value);
      break;
  }
}

/// Calls `use` with the format as a constant, so that a loop over values is compiled for each.
template <std::uint16_t kFirst = 0, typename Use>
auto with_constant(Format format, const Use& use) {
  constexpr auto kFormat = static_cast<Format>(kFirst);
  if constexpr (kFormat != Format::FLOAT8_E8M0FNU) {
    if (format != kFormat) return with_constant<kFirst + 1>(format, use);
  }
  return use(std::integral_constant<Format, kFormat>{});
}

}  // namespace cultivar
