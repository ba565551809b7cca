#include "tasks/sol/distribution.h"

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <optional>
#include <string_view>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using enum Distribution::Kind;
using Words = std::initializer_list<std::string_view>;

struct Draw {
  Distribution::Kind kind;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

bool is_one_of(std::string_view name, Words words) {
  return std::ranges::find(words, name) != words.end();
}

bool ends_in(std::string_view name, Words endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool mentions(std::string_view description, Words phrases) {
  return std::ranges::any_of(
      phrases, [&](auto phrase) { return description.find(phrase) != std::string_view::npos; });
}

std::string_view unnumbered(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

/// Such as "layernorm2_weight", for the `role` "_weight".
bool belongs_to_norm(std::string_view name, std::string_view role) {
  return name.ends_with(role) &&
         unnumbered(name.substr(0, name.size() - role.size())).ends_with("norm");
}

bool is_causal_mask(std::string_view name, std::string_view description) {
  return is_one_of(name, {"attention_mask", "causal_mask"}) ||
         (mentions(description, {"attention mask"}) && mentions(description, {"causal"}));
}

bool is_binary_mask(std::string_view name, std::string_view description) {
  return is_one_of(name,
                   {"x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask"}) ||
         (name.ends_with("_mask") &&
          mentions(description, {"binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked"}));
}

/// Officially a number may follow every one of these endings but "_variance".
bool is_spread(std::string_view name) {
  return is_one_of(unnumbered(name), {"rstd", "std", "var", "variance"}) ||
         ends_in(unnumbered(name), {"_rstd", "_std", "_var"}) || name.ends_with("_variance");
}

bool is_softmax(std::string_view name, std::string_view description) {
  return is_one_of(name, {"attn_weights", "attention_weights", "routing_weights"}) ||
         (mentions(description, {"softmax"}) && mentions(description, {"output"}));
}

bool is_weight(std::string_view name) {
  return unnumbered(name) == "weight" ||
         ends_in(unnumbered(name), {"_weight", "_weights", "_proj", "_projs", "_weight_matrix"});
}

/// The first rule that fits wins.
std::optional<Draw> by_name(Argument::Reader input, const std::vector<std::int64_t>& dims) {
  constexpr double kPi = std::numbers::pi;
  const std::string_view name = view(input.getName());
  const std::string description = lower_case(view(input.getDescription()));
  const bool matrix = dims.size() >= 2;
  const bool square = matrix && dims.back() == dims[dims.size() - 2];

  if (belongs_to_norm(name, "_weight")) return Draw{ONES};
  if (belongs_to_norm(name, "_bias")) return Draw{ZEROS};
  if (square && is_causal_mask(name, description)) return Draw{CAUSAL_MASK};
  if (is_binary_mask(name, description)) return Draw{INTEGERS, 0, 2};
  if (is_one_of(name, {"cos", "cos_cached", "rope_cos"})) return Draw{COSINE, -kPi, kPi};
  if (is_one_of(name, {"sin", "sin_cached", "rope_sin"})) return Draw{SINE, -kPi, kPi};
  if (is_spread(name)) return Draw{POSITIVE};
  if (name == "A") return Draw{UNIFORM, -1, -0.001};
  if (name == "A_log") return Draw{UNIFORM, -5, -1};
  if (name == "A_cumsum") return Draw{RUNNING_SUM, -0.1, 0};
  if (name == "g") return Draw{UNIFORM, -5, 0};
  if (is_softmax(name, description)) return Draw{SOFTMAX};
  if (matrix && is_weight(name)) return Draw{FAN_IN};
  return std::nullopt;
}

Draw by_dtype(Dtype dtype) {
  if (dtype == Dtype::FLOAT8_E8M0FNU) return {UNIFORM, 0.125, 4};
  if (dtype == Dtype::FLOAT4_E2M1) return {NORMAL};
  if (is_floating(dtype)) return size_of(dtype) == 1 ? Draw{NORMAL, -2, 2} : Draw{NORMAL};
  if (dtype == Dtype::BOOL) return {INTEGERS, 0, 2};
  if (dtype == Dtype::UINT8) return {INTEGERS, 0, 256};
  if (dtype == Dtype::INT8) return {INTEGERS, -128, 128};
  return is_unsigned(dtype) ? Draw{INTEGERS, 0, 2048} : Draw{INTEGERS, -1024, 1024};
}

Draw draw_for(Argument::Reader input, const std::vector<std::int64_t>& dims, bool is_sampling) {
  const Dtype dtype = input.getDtype();
  if (input.getByValue() || !is_floating(dtype) || is_complex(dtype) || size_of(dtype) < 2)
    return by_dtype(dtype);
  if (is_sampling && view(input.getName()) == "probs") return {SOFTMAX};
  return by_name(input, dims).value_or(by_dtype(dtype));
}

}  // namespace

Record<Distribution> distribution_of(Argument::Reader input, const std::vector<std::int64_t>& dims,
                                     bool is_sampling) {
  const Draw draw = draw_for(input, dims, is_sampling);
  return Record<Distribution>::build([&](Distribution::Builder distribution) {
    distribution.setKind(draw.kind);
    distribution.setLow(draw.low);
    distribution.setHigh(draw.high);
  });
}

}  // namespace cultivar
