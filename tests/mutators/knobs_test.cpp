#include "mutators/tuning/knobs.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "support/error.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kSource = R"(#include <cstdint>
constexpr int kThreads = 256;  // knob: 64 128 256 512
#define VECTOR 8               // knob: 2, 4, 8
// require: kThreads * VECTOR <= 2048
)";

std::vector<std::string> values_in(const std::string& line) {
  return KnobSpace{line}.knobs().at(0).values;
}

std::string refusal_of(const std::string& source) {
  try {
    const KnobSpace space{source};
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

/// Whether the requirement holds where `k` is `value`.
bool holds(const std::string& requirement, const std::string& value,
           const std::string& constants = "") {
  const KnobSpace space{fmt::format("{}\nint k = 77;  // knob: {}\n// require: k == 77 || ({})\n",
                                    constants, value, requirement)};
  return space.allows({0});
}

TEST(Knobs, ReadsNamesValuesAndTheWrittenSetting) {
  const KnobSpace space{kSource};
  ASSERT_EQ(space.knobs().size(), 2);
  EXPECT_EQ(space.knobs()[0].name, "kThreads");
  EXPECT_EQ(space.knobs()[1].name, "VECTOR");
  EXPECT_THAT(space.knobs()[1].values, ElementsAre("2", "4", "8"));
  EXPECT_THAT(space.written(), ElementsAre(2, 2));
}

TEST(Knobs, RenderingRewritesLiteralsAndNothingElse) {
  const KnobSpace space{"int a =  16 ; // knob: 4 16\r\n#define B (-1) // knob: -1 100\r\n"};
  EXPECT_EQ(space.render({0, 1}),
            "int a =  4 ; // knob: 4 16\r\n#define B (100) // knob: -1 100\r\n");
}

TEST(Knobs, CopyOutlivesItsOriginal) {
  auto original = std::make_unique<KnobSpace>(kSource);
  const KnobSpace copy = *original;
  original.reset();
  EXPECT_EQ(copy.render(copy.written()), kSource);
  EXPECT_TRUE(copy.allows({3, 1}));
  EXPECT_FALSE(copy.allows({3, 2}));
}

TEST(Knobs, SettingOfAnotherSpaceIsNotAllowed) {
  EXPECT_FALSE(KnobSpace{kSource}.allows({0}));
  EXPECT_FALSE(KnobSpace{kSource}.allows({0, 3}));
}

TEST(Knobs, WrittenValueJoinsItsListOnce) {
  EXPECT_THAT(values_in("int k = 3;  // knob: 1 2 2"), ElementsAre("1", "2", "3"));
  EXPECT_THAT(values_in("int k = 0x10u;  // knob: 16 32"), ElementsAre("0x10u", "32"));
}

TEST(Knobs, TakesEveryKindOfLiteral) {
  EXPECT_THAT(values_in("auto k = 1'024ULL; // knob: -4 0xff"),
              ElementsAre("-4", "0xff", "1'024ULL"));
  EXPECT_THAT(values_in("float k = 1e-3f;  // knob: .5f 2."), ElementsAre(".5f", "2.", "1e-3f"));
  EXPECT_THAT(values_in("bool k = true;  // knob: false true"), ElementsAre("false", "true"));
}

TEST(Knobs, ToleratesHowModelsWriteLists) {
  for (const char* comment :
       {"// knob: 1 2 (rows per block; 4 spills)", "// knob: 1,2  // rows", "//knob:{1, 2}",
        "/* knob: 1 2 */", "// rows // knob: 1 2", "// rows; knob: [1, 2]", "// knob: 1 2 - rows",
        "/// knob: (1, 2)", "// knob: 1 2  // require: k < 4 (it's small)"}) {
    EXPECT_THAT(values_in(fmt::format("constexpr int k = 1;  {}", comment)), ElementsAre("1", "2"))
        << comment;
  }
}

TEST(Knobs, ReadsPython) {
  const KnobSpace space{
      "BLOCK: tl.constexpr = 8  # knob: 4 8 16\n"
      "FUSE = True  # knob: False True\n"
      "HALF = BLOCK // 2  # per warp\n"
      "# require: not FUSE or HALF // 4 >= 1 and BLOCK < 16\n"};
  EXPECT_EQ(space.knobs()[0].name, "BLOCK");
  EXPECT_TRUE(space.allows({0, 0}));
  EXPECT_FALSE(space.allows({0, 1}));
  EXPECT_FALSE(space.allows({2, 1}));
}

TEST(Knobs, IgnoresProseStringsAndCommentedOutLines) {
  EXPECT_THAT(KnobSpace{"// constexpr int k = 1;  // knob: 1 2\n"
                        "// knob: the tile size would be one\n"
                        "const char* s = \"// knob: 1 2\";\n"
                        "// require: x is aligned\n"}
                  .knobs(),
              IsEmpty());
}

TEST(Knobs, RefusalNamesTheLineAndTheCause) {
  const std::string knob = "int k = 1;  // knob: 1 2\n";
  EXPECT_THAT(refusal_of(knob + knob), AllOf(HasSubstr("line 2"), HasSubstr("already a knob")));
  EXPECT_THAT(refusal_of("int k = 2 * 4;  // knob: 8 16"), HasSubstr("one literal"));
  EXPECT_THAT(refusal_of("int a = 1, b = 2;  // knob: 1 2"), HasSubstr("one name"));
  EXPECT_THAT(refusal_of("// knob: 1 2\nint k = 1;"), HasSubstr("must end a line"));
  EXPECT_THAT(refusal_of("int k = 1;  // knob: 1 ... 8"), HasSubstr("'...' is not a literal"));
  EXPECT_THAT(refusal_of("int k = 1;  // knob:"), HasSubstr("no values"));
  EXPECT_THAT(refusal_of(knob + "// require: k > 1"),
              AllOf(HasSubstr("line 2"), HasSubstr("break")));
  EXPECT_THAT(refusal_of(knob + "// require: cols % k == 0"), HasSubstr("'cols' is not a knob"));
  EXPECT_THAT(refusal_of(knob + "// require: k <"), HasSubstr("found the end"));
  EXPECT_THAT(refusal_of(knob + "// require: 0 < k < 4"), HasSubstr("chained"));
  EXPECT_THAT(refusal_of(knob + "int n = 1;\nint n = 2;\n// require: n"),
              HasSubstr("more than one"));
  EXPECT_THAT(refusal_of("float f = .5;  // knob: 1\n// require: f"), HasSubstr("not integers"));
}

TEST(Knobs, RefusesWhatIsOverTheLimits) {
  std::string knobs;
  std::string values;
  for (std::size_t i = 0; i <= kMostKnobs; ++i) knobs += fmt::format("k{} = 1  # knob: 1 2\n", i);
  for (std::size_t i = 0; i <= kMostKnobValues; ++i) values += fmt::format(" {}", i);
  EXPECT_THAT(refusal_of(knobs), HasSubstr("over 32 knobs"));
  EXPECT_THAT(refusal_of("k = 1  # knob:" + values), HasSubstr("over 64 values"));
  EXPECT_THAT(refusal_of("k = 1  # knob: 1\n# require: " + std::string(100'000, '(')),
              HasSubstr("too long"));
  EXPECT_THAT(refusal_of("k = 1  # knob: 1\na = b\nb = a\n# require: a"), HasSubstr("by itself"));
}

TEST(Requirements, FollowThePrecedenceOfC) {
  for (const char* truth :
       {"1 + k * 2 == 13", "k - 2 - 1 == 3", "1 << k - 4 == 4", "(k & k - 1) == 4", "-k / 4 == -1",
        "k % 4 == 2 && !(k < 6) || 0", "(k > 6 ? 1 : k > 5 ? 2 : 3) == 2", "~k == -7",
        "(k >> 1 | 8 ^ 1) == 11", "k * sizeof(float) == 0x18", "k != 5 == true"}) {
    EXPECT_TRUE(holds(truth, "6")) << truth;
    EXPECT_FALSE(holds(fmt::format("!({})", truth), "6")) << truth;
  }
}

TEST(Requirements, SeeConstantsDerivedFromKnobs) {
  const std::string constants =
      "#define WARP 32\nconstexpr int kPad = 1, kBytes = (k + kPad) * WARP;";
  EXPECT_TRUE(holds("kBytes <= 128", "3", constants));
  EXPECT_FALSE(holds("kBytes <= 128", "4", constants));
}

TEST(Requirements, UndefinedArithmeticIsNotAllowed) {
  EXPECT_FALSE(holds("8 / k >= 0", "0"));
  EXPECT_FALSE(holds("!(8 % k)", "0"));
  EXPECT_FALSE(holds("k * k != 1", "4000000000"));
  EXPECT_FALSE(holds("1 << k != 3", "64"));
  EXPECT_FALSE(holds("(-9223372036854775807 - 1) / k != 1", "-1"));
  EXPECT_TRUE(holds("k == 0 || 8 / k", "0"));
}

TEST(Knobs, RenderedSourceReadsBackAsItsSetting) {
  EXPECT_TRUE(rc::check([] {
    const int count = *rc::gen::inRange(1, 6);
    std::string source;
    for (int i = 0; i < count; ++i) {
      const auto any = rc::gen::arbitrary<int>();
      source += fmt::format("int k{} = {};  // knob: {} {}\n", i, *any, *any, *any);
    }
    const KnobSpace space{source};
    Setting setting;
    for (const Knob& knob : space.knobs()) {
      setting.push_back(
          *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, knob.values.size())));
    }
    RC_ASSERT(space.render(space.written()) == source);
    RC_ASSERT(KnobSpace{space.render(setting)}.written() == setting);
  }));
}

TEST(Knobs, AnyTextIsReadOrRefused) {
  const std::vector<std::string> pieces{"\nk = 1 // knob: 1 2\n",
                                        "// knob:",
                                        "# knob:",
                                        "// require:",
                                        "#define ",
                                        "k",
                                        "=",
                                        "1",
                                        "(",
                                        ")",
                                        "\n",
                                        " ",
                                        ";",
                                        ":",
                                        "?",
                                        "/",
                                        "/*",
                                        "\"",
                                        "R\"",
                                        "'",
                                        "\\",
                                        "-",
                                        "0x",
                                        "<<",
                                        "\xff"};
  EXPECT_TRUE(rc::check([&] {
    std::string source;
    for (const std::string& piece :
         *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces))) {
      source += piece;
    }
    const std::string refusal = refusal_of(source);
    RC_ASSERT(refusal == "accepted" || refusal.starts_with("line "));
  }));
}

}  // namespace
}  // namespace cultivar
