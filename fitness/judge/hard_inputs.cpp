#include "fitness/judge/hard_inputs.h"

#include <array>

namespace cultivar {
namespace {

using enum Distribution::Kind;

std::optional<Distortion> vary_weights(Distribution::Reader distribution) {
  if (distribution.getKind() != ONES && distribution.getKind() != ZEROS) return std::nullopt;
  return Distortion{.scatter = 0.5};
}

std::optional<Distortion> mix_signs(Distribution::Reader distribution) {
  if (distribution.getKind() != UNIFORM || distribution.getLow() != 0) return std::nullopt;
  return Distortion{.scale = 2, .offset = -distribution.getHigh()};
}

/// A clamped input is clamped for a reason, and stays within its range.
std::optional<Distortion> if_normal(Distribution::Reader distribution, Distortion distortion) {
  const bool clamped =
      std::isfinite(distribution.getLow()) || std::isfinite(distribution.getHigh());
  return distribution.getKind() == NORMAL && !clamped ? std::optional{distortion} : std::nullopt;
}

/// So does a uniform one whose range keeps clear of zero.
std::optional<Distortion> if_about_zero(Distribution::Reader distribution, Distortion distortion) {
  const bool reaches_zero = distribution.getLow() <= 0 && distribution.getHigh() >= 0;
  if (distribution.getKind() == UNIFORM && reaches_zero) return distortion;
  return if_normal(distribution, distortion);
}

constexpr std::array kHardships{
    Hardship{"weights and biases that are not all ones and zeros", vary_weights},
    Hardship{"inputs of both signs", mix_signs},
    // Near an epsilon's size, and past where exp() overflows.
    Hardship{"inputs 128 times smaller",
             [](Distribution::Reader each) { return if_about_zero(each, {.scale = 0x1p-7}); }},
    Hardship{"inputs 32 times larger",
             [](Distribution::Reader each) { return if_normal(each, {.scale = 32}); }},
    Hardship{"inputs that are all negative",
             [](Distribution::Reader each) {
               return if_normal(each, {.magnitude = true, .scale = -1});
             }},
};

constexpr Hardship kOutliers{
    "a few values 1000 times larger than the rest",
    [](Distribution::Reader each) { return if_about_zero(each, {.outlier = 1000}); }};

}  // namespace

std::span<const Hardship> hardships() { return kHardships; }

const Hardship& outliers() { return kOutliers; }

}  // namespace cultivar
