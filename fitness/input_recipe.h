#pragma once

// Random inputs. Each value is a function of the seed and its index, so any thread can make any
// part of a tensor. The host and the device compile this same header.

#include "fitness/element.h"

namespace cultivar {

/// The SplitMix64 sequence, read at any position.
CULTIVAR_ANYWHERE inline std::uint64_t random_bits(std::uint64_t seed, std::uint64_t i) {
  std::uint64_t mixed = seed + (i * 0x9E3779B97F4A7C15ULL);
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL;
  return mixed ^ (mixed >> 31);
}

/// The low 24 bits, as a float on [0, 1).
CULTIVAR_ANYWHERE inline float unit(std::uint64_t random) {
  return static_cast<float>(static_cast<unsigned>(random) & 0xFFFFFFU) * 0x1p-24F;
}

/// A change to each finite value of a floating-point tensor. With u and v uniform on [-1, 1), a
/// value x becomes x * scale * (1 + noise * u) + offset + scatter * v.
struct Distortion {
  static constexpr std::uint64_t kRarity = 4096;

  bool magnitude = false;  ///< Takes abs(x) first.
  double scale = 1;
  double noise = 0;
  double offset = 0;
  double scatter = 0;
  double outlier = 1;  ///< First multiplies one value, at random, in each run of `kRarity`.

  Format format{};
  std::uint64_t values = 0;
  std::uint64_t seed = 0;

  [[nodiscard]] CULTIVAR_ANYWHERE std::uint64_t pieces() const { return values; }

  CULTIVAR_ANYWHERE void make_piece(void* data, std::uint64_t i) const {
    double x = load_value(format, data, i);
    if (!(fabs(x) <= DBL_MAX)) return;
    if (outlier != 1 && is_outlier(i)) x *= outlier;
    const std::uint64_t random = random_bits(seed, i);
    const double u = (2.0 * unit(random)) - 1;
    const double v = (2.0 * unit(random >> 32)) - 1;
    store_value(format, data, i,
                ((magnitude ? fabs(x) : x) * scale * (1 + (noise * u))) + offset + (scatter * v));
  }

 private:
  [[nodiscard]] CULTIVAR_ANYWHERE bool is_outlier(std::uint64_t i) const {
    const std::uint64_t run = values < kRarity ? values : kRarity;
    return i % kRarity == random_bits(~seed, i / kRarity) % run;
  }
};

struct InputRecipe {
  /// Distribution::Kind, in the same order.
  enum class Kind : std::uint16_t {
    NORMAL,
    UNIFORM,
    INTEGERS,
    ONES,
    ZEROS,
    CAUSAL_MASK,
    COSINE,
    SINE,
    POSITIVE,
    RUNNING_SUM,
    SOFTMAX,
    FAN_IN
  };

  Kind kind;
  float low;
  float high;
  Format format;
  std::uint64_t values;
  std::uint64_t columns;  ///< The last axis.
  std::uint64_t seed;

  /// How many pieces of work the tensor is: a piece is a row or an element.
  [[nodiscard]] CULTIVAR_ANYWHERE std::uint64_t pieces() const {
    return values == 0 ? 0 : values / piece_size();
  }

  CULTIVAR_ANYWHERE void make_piece(void* data, std::uint64_t piece) const {
    const std::uint64_t begin = piece * piece_size();
    const std::uint64_t end = begin + piece_size();
    double sum = 0;
    if (kind == Kind::SOFTMAX) {
      for (std::uint64_t i = begin; i < end; ++i) sum += expf(normal(i));
      for (std::uint64_t i = begin; i < end; ++i)
        store_value(format, data, i, expf(normal(i)) / sum);
    } else if (kind == Kind::RUNNING_SUM) {
      for (std::uint64_t i = begin; i < end; ++i) store_value(format, data, i, sum += uniform(i));
    } else {
      for (std::uint64_t i = begin; i < end; ++i) store_value(format, data, i, value(i));
    }
  }

 private:
  [[nodiscard]] CULTIVAR_ANYWHERE std::uint64_t piece_size() const {
    return kind == Kind::SOFTMAX || kind == Kind::RUNNING_SUM ? columns
                                                              : values_per_element(format);
  }

  [[nodiscard]] CULTIVAR_ANYWHERE std::uint64_t bits(std::uint64_t i) const {
    return random_bits(seed, i);
  }

  [[nodiscard]] CULTIVAR_ANYWHERE float uniform(std::uint64_t i) const {
    return low + ((high - low) * unit(bits(i)));
  }

  /// By the Box-Muller transform.
  [[nodiscard]] CULTIVAR_ANYWHERE float normal(std::uint64_t i) const {
    const std::uint64_t random = bits(i);
    return sqrtf(-2 * logf(1 - unit(random))) * cosf(6.2831853F * unit(random >> 32));
  }

  [[nodiscard]] CULTIVAR_ANYWHERE float clamped(std::uint64_t i) const {
    return fminf(fmaxf(normal(i), low), high);
  }

  [[nodiscard]] CULTIVAR_ANYWHERE double value(std::uint64_t i) const {
    switch (kind) {
      case Kind::UNIFORM:
        return uniform(i);
      case Kind::INTEGERS:
        return low + static_cast<double>(bits(i) % static_cast<std::uint64_t>(high - low));
      case Kind::ONES:
        return 1;
      case Kind::ZEROS:
        return 0;
      case Kind::CAUSAL_MASK:
        return i % columns > i / columns % columns ? -DBL_MAX : 0;
      case Kind::COSINE:
        return cosf(clamped(i));
      case Kind::SINE:
        return sinf(clamped(i));
      case Kind::POSITIVE:
        return fabsf(normal(i)) + 0.1F;
      case Kind::FAN_IN:
        return normal(i) / sqrtf(static_cast<float>(columns));
      default:
        return clamped(i);
    }
  }
};

}  // namespace cultivar
