#include "mutators/identity.h"

#include <gmock/gmock.h>

#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

using testing::MatchesRegex;

std::string identity(const std::string& source, Language language = Language::CPP) {
  return identity_of(*make_kernel(language, source));
}

TEST(Identity, IgnoresCommentsAndSpacing) {
  EXPECT_THAT(identity("int a = 1;  // knob: 1 2"), MatchesRegex("[0-9a-f]{16}"));
  EXPECT_EQ(identity("int a = f(1'000, b);"),
            identity("int/* it's */a=f( 1'000,\r\n b ) ; // \"\n"));
  EXPECT_EQ(identity("#define A 1 + \\\n 2"), identity("# define A 1+2  // three\n\n"));
  EXPECT_EQ(identity("int a = 1; // knob: 1 2"), identity("int a=1;//knob: 1, 2 (rows)"));
}

TEST(Identity, OfASettingIsThatOfItsRenderedSource) {
  for (const auto& [language, source] :
       {std::pair{Language::CPP,
                  "#define A 4 // knob: -1 4 16\nbool b=true; // knob: true false\n"},
        {Language::PYTHON,
         "def f():\n    a = -1  # knob: 2 0.5 -1\n    b=True # knob: True False"}}) {
    const KnobSpace space{source};
    const SettingIdentities identities{*make_kernel(language, source), space};
    for (const Setting& setting : {Setting{0, 0}, {1, 1}, {2, 0}})
      EXPECT_EQ(identities.of(setting), identity_of(*make_kernel(language, space.render(setting))));
  }
}

TEST(Identity, SeesWhatChangesMeaning) {
  EXPECT_NE(identity("f(\"a  // b\");"), identity("f(\"a  // c\");"));
  EXPECT_NE(identity("f(R\"x(\" a)x\");"), identity("f(R\"x(\"  a)x\");"));
  EXPECT_NE(identity("a + ++b"), identity("a++ + b"));
  EXPECT_NE(identity("#define A 1\nint a;"), identity("#define A 1 int a;"));
  EXPECT_NE(identity("#define A(x) x"), identity("#define A (x) x"));
  EXPECT_NE(identity("int a = 1; // knob: 1 2"), identity("int a = 1; // knob: 1 4"));
  EXPECT_NE(identity("// require: a < 2"), identity("// require: a < 3"));
  EXPECT_NE(identity("int a;"), identity("int a;", Language::CUDA));
}

TEST(Identity, SeesIndentationInPythonOnly) {
  const auto python = [](const std::string& source) { return identity(source, Language::PYTHON); };
  EXPECT_NE(python("if a:\n  b()\n  c()\n"), python("if a:\n  b()\nc()\n"));
  EXPECT_NE(python("a = b // 2"), python("a = b // 4"));
  EXPECT_EQ(python("if a:\n  b(1, 2)\n"), python("if a :  # why\n\n      # note\n  b(1,\n    2)"));
}

}  // namespace
}  // namespace cultivar
