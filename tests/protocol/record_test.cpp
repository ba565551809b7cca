#include "protocol/record.h"

#include <gmock/gmock.h>

#include <random>

#include "protocol/json.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "protocol/report.capnp.h"
#include "protocol/settings.h"
#include "support/files.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

Record<VariantReport> sample() {
  return Record<VariantReport>::build([](VariantReport::Builder variant) {
    variant.setId(std::uint64_t{1} << 40);
    variant.setParents({1, 2});
    variant.setVerdict(Verdict::COMPILE_ERROR);
    variant.setIdea("\"\xFF\n");
  });
}

TEST(Record, IsAValue) {
  const auto changed = sample().with([](VariantReport::Builder variant) { variant.setId(3); });
  EXPECT_NE(changed, sample());
  EXPECT_EQ(changed->getParents().size(), 2);
  EXPECT_EQ(Record<VariantReport>::parse(changed.bytes()), changed);
  EXPECT_EQ(Record<Settings>::parse(Record<Settings>{}.bytes())->getSearch().getPlateau(), 5);
}

TEST(Record, DamagedBytesAreReadOrRefusedButNeverTrusted) {
  std::mt19937 random{1};
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = sample().bytes();
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      EXPECT_TRUE(to_json(Record<VariantReport>::parse(bytes)).starts_with("{\"id\":"));
    } catch (const std::exception&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_THROW(Record<VariantReport>::parse("short"), Malformed);
}

TEST(Json, HasSnakeCaseNumbersNullsAndValidText) {
  const std::string json = to_json(sample());
  EXPECT_THAT(json, HasSubstr(R"("id":1099511627776,)"));
  EXPECT_THAT(json, HasSubstr(R"("parents":[1,2],"verdict":"compile_error","latency_us":null)"));
  EXPECT_THAT(json, HasSubstr("\"idea\":\"\\\"\xEF\xBF\xBD\\n\""));
  EXPECT_THAT(to_json(Record<Summary>{}), HasSubstr(R"("champion":null)"));
}

TEST(Names, RoundTripAndSuggest) {
  EXPECT_EQ(parse_enum<Dtype>("float8_e4m3fn", "dtype"), Dtype::FLOAT8_E4M3FN);
  EXPECT_EQ(message_of<InputError>([] { parse_enum<Target>("cude", "target"); }),
            "unknown target 'cude'; did you mean 'cuda'?");
}

TEST(Settings, OverridesApplyInOrderAndLeaveTheRest) {
  const auto settings = with_overrides(
      {}, {"search.plateau=9", "search.plateau = 3", "worker.cxx=a=b", "model.temperature=0.5"});
  EXPECT_EQ(settings->getSearch().getPlateau(), 3);
  EXPECT_EQ(settings->getSearch().getIslands(), 4);
  EXPECT_EQ(settings->getWorker().getCxx(), "a=b");
  EXPECT_EQ(settings->getModel().getTemperature(), 0.5);
}

TEST(Settings, OneModelMayHaveItsOwn) {
  const auto settings =
      with_overrides({}, {"model[openai:a.1].max_tokens=7", "model[openai:a.1].max_tokens=8",
                          "model[b].temperature=1", "model.max_tokens=9"});
  EXPECT_EQ(settings->getModel().getOwn().size(), 2);
  EXPECT_EQ(settings_for("openai:a.1", settings->getModel())->getMaxTokens(), 8);
  EXPECT_EQ(settings_for("b", settings->getModel())->getMaxTokens(), 9);
  EXPECT_EQ(settings_for("b", settings->getModel())->getTemperature(), 1);
  EXPECT_THROW(with_overrides({}, {"model[b].max_token=8"}), InputError);
  EXPECT_THROW(with_overrides({}, {"model[b=8"}), InputError);
}

TEST(Settings, MistakesAreNamed) {
  const auto refusal = [](const char* line) {
    return message_of<InputError>([&] { with_overrides({}, {line}); });
  };
  EXPECT_THAT(refusal("search.platau=3"), HasSubstr("did you mean 'search.plateau'?"));
  EXPECT_THAT(refusal("search.islands=0"), HasSubstr("from 1 to 256"));
  EXPECT_THAT(refusal("search.islands=1.5"), HasSubstr("whole number"));
  EXPECT_THAT(refusal("search.islands"), HasSubstr("write it like"));
}

TEST(Settings, EveryKeyIsInTheManual) {
  const std::string manual = read_text("docs/configuration.md");
  for (const std::string& key : setting_keys())
    EXPECT_NE(manual.find("`" + key + "`"), std::string::npos) << key;
}

}  // namespace
}  // namespace cultivar
