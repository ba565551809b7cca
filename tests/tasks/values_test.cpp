#include <gmock/gmock.h>

#include <cmath>

#include "protocol/names.h"
#include "tasks/sol/distribution.h"
#include "tasks/sol/expression.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

std::int64_t value_of(std::string_view expression) {
  return evaluate_axis(expression, {{"n", 7}, {"head_dim", 128}});
}

std::string refusal(std::string_view expression) {
  try {
    return std::to_string(value_of(expression));
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Expression, HasPythonsPrecedence) {
  EXPECT_EQ(value_of(" 1 + n*2 - (head_dim - 120) "), 7);
  EXPECT_EQ(value_of("2 ** 3 ** 2"), 512);
  EXPECT_EQ(value_of("-2 ** 2"), -4);
  EXPECT_EQ(value_of("2 ** -1 * 4"), 2);
  EXPECT_EQ(value_of("100 // n // 2"), 7);
}

TEST(Expression, RoundsQuotientsDown) {
  EXPECT_EQ(value_of("-(-n // 2)"), 4);
  EXPECT_EQ(value_of("-n % 4"), 1);
  EXPECT_EQ(value_of("n % -4"), -1);
  EXPECT_EQ(value_of("(-2) ** 63 % -1"), 0);
  EXPECT_EQ(value_of("-7.5 // 2"), -4);
  EXPECT_EQ(value_of("1 // 0.1"), 9);
}

TEST(Expression, MayHoldFractionsIfTheResultIsWhole) {
  EXPECT_EQ(value_of("n / 2 * 4"), 14);
  EXPECT_EQ(value_of("head_dim * .25 + 1e1"), 42);
  EXPECT_THAT(refusal("n / 2"), HasSubstr("3.5 is not whole"));
}

TEST(Expression, RefusesArithmeticWithNoAnswer) {
  for (const char* expression : {"n // 0", "n % 0.0", "n / (n - 7)", "0 ** -1"}) {
    EXPECT_THAT(refusal(expression), HasSubstr("divides by zero")) << expression;
  }
  for (const char* expression : {"9 ** 9 ** 9", "2 ** 62 * 2", "(-2) ** 63 // -1", "1e30"}) {
    EXPECT_THAT(refusal(expression), HasSubstr("out of range")) << expression;
  }
}

TEST(Expression, RefusesWhatItCannotRead) {
  EXPECT_THAT(refusal("n << 1"), HasSubstr("cannot read '<< 1'"));
  EXPECT_THAT(refusal("(n + 1"), HasSubstr("add ')'"));
  EXPECT_THAT(refusal("max(n, 1)"), HasSubstr("'max' is unknown"));
  EXPECT_THAT(refusal("99999999999999999999"), HasSubstr("within range"));
  EXPECT_THAT(refusal(std::string(500, '(')), HasSubstr("nests over"));
  EXPECT_THAT(refusal(std::string(500, '-')), HasSubstr("nests over"));
}

struct Tensor {
  std::string name;
  std::string description;
  Dtype dtype = Dtype::BFLOAT16;
  std::vector<std::int64_t> dims{4, 4};
  bool by_value = false;
};

/// Such as "normal" or "uniform -5 0".
std::string drawn(const Tensor& tensor, bool is_sampling = false) {
  const auto input = Record<Argument>::build([&](Argument::Builder argument) {
    argument.setName(tensor.name);
    argument.setDescription(tensor.description);
    argument.setDtype(tensor.dtype);
    argument.setByValue(tensor.by_value);
  });
  const Record<Distribution> draw = distribution_of(*input, tensor.dims, is_sampling);
  if (std::isinf(draw->getLow())) return name_of(draw->getKind());
  return fmt::format("{} {:.4g} {:.4g}", name_of(draw->getKind()), draw->getLow(), draw->getHigh());
}

TEST(Distribution, FollowsTheName) {
  EXPECT_EQ(drawn({"x"}), "normal");
  EXPECT_EQ(drawn({"input_layernorm2_weight"}), "ones");
  EXPECT_EQ(drawn({"norm_bias"}), "zeros");
  EXPECT_EQ(drawn({"rope_cos"}), "cosine -3.142 3.142");
  EXPECT_EQ(drawn({"running_var2"}), "positive");
  EXPECT_EQ(drawn({"A"}), "uniform -1 -0.001");
  EXPECT_EQ(drawn({"A_cumsum"}), "running_sum -0.1 0");
  EXPECT_EQ(drawn({"routing_weights"}), "softmax");
  EXPECT_EQ(drawn({"gate_proj1"}), "fan_in");
}

TEST(Distribution, FollowsTheShapeAndDescription) {
  EXPECT_EQ(drawn({"attention_mask"}), "causal_mask");
  EXPECT_EQ(drawn({.name = "attention_mask", .dims = {4, 8}}), "integers 0 2");
  EXPECT_EQ(drawn({.name = "weight", .dims = {4}}), "normal");
  EXPECT_EQ(drawn({"bias", "A Causal attention mask"}), "causal_mask");
  EXPECT_EQ(drawn({"keep_mask", "Binary"}), "integers 0 2");
  EXPECT_EQ(drawn({"p", "Output of the softmax"}), "softmax");
}

TEST(Distribution, IgnoresTheNameOfScalarsIntegersAndNarrowFloats) {
  EXPECT_EQ(drawn({.name = "std", .dims = {}, .by_value = true}), "normal");
  EXPECT_EQ(drawn({.name = "std", .dtype = Dtype::FLOAT8_E4M3FN}), "normal -2 2");
  EXPECT_EQ(drawn({.name = "std", .dtype = Dtype::FLOAT4_E2M1}), "normal");
  EXPECT_EQ(drawn({.name = "std", .dtype = Dtype::INT8}), "integers -128 128");
  EXPECT_EQ(drawn({.name = "std", .dtype = Dtype::INT64}), "integers -1024 1024");
  EXPECT_EQ(drawn({.name = "std", .dtype = Dtype::BOOL}), "integers 0 2");
}

TEST(Distribution, MakesProbabilitiesOnlyForSampling) {
  EXPECT_EQ(drawn({"probs"}), "normal");
  EXPECT_EQ(drawn({"probs"}, true), "softmax");
}

}  // namespace
}  // namespace cultivar
