#include "mutators/infill.h"

#include <gmock/gmock.h>

#include "mutators/prompt/prompt.h"
#include "mutators/reply/reply.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kSourceWithHoles = R"(struct Unit {
  int a;
  int b;
  int c;
};
extern "C" void run(float* y) {
  for (int i = 0; i < 8; ++i) {
    const char* text = "}";
    float x = 1;
    y[i] = x;
  }
}
)";

std::vector<std::pair<unsigned, unsigned>> holes(Language language, const std::string& source) {
  std::vector<std::pair<unsigned, unsigned>> found;
  for (const Hole hole : holes_in(*make_kernel(language, source)))
    found.emplace_back(hole.begin, hole.end);
  return found;
}

Record<ProposeJob> loop_job() {
  return Record<ProposeJob>::build([](ProposeJob::Builder job) {
    job.setOperator(Operator::INFILL);
    job.initParents(1)[0].setKernel(*make_kernel(Language::CPP, kSourceWithHoles));
    job.initHole().setBegin(7);
    job.getHole().setEnd(10);
  });
}

TEST(Infill, HolesAreMarkedRegionsOrElseBodies) {
  EXPECT_THAT(holes(Language::CPP, kSourceWithHoles),
              ElementsAre(testing::Pair(7, 10), testing::Pair(6, 11)));
  EXPECT_THAT(holes(Language::CPP, "a\n// EVOLVE-BLOCK-START\nb\n// EVOLVE-BLOCK-END\n" +
                                       std::string{kSourceWithHoles}),
              ElementsAre(testing::Pair(2, 3)));
  EXPECT_THAT(
      holes(Language::PYTHON, "def f(\n    x,\n):\n    a\n\n    b\n\nc\ndef run(x):\n    f(x)\n"),
      ElementsAre(testing::Pair(3, 6)));
}

TEST(Infill, ChatAndBareMiddlesLandInTheSamePlace) {
  for (const bool is_middle : {false, true}) {
    const auto proposal =
        read_reply(*loop_job(), *Record<Completion>::build([&](Completion::Builder reply) {
          reply.setText(is_middle ? "    y[i] = 1;" : "IDEA: Less.\n```cpp\n    y[i] = 1;\n```");
          reply.setIsMiddle(is_middle);
        }));
    EXPECT_THAT(source_of(proposal->getKernel()),
                testing::AllOf(testing::StartsWith("struct Unit"),
                               testing::EndsWith("++i) {\n    y[i] = 1;\n  }\n}\n")));
  }
}

TEST(Infill, WholeFileInPlaceOfTheRegionIsTakenAsOne) {
  const std::string whole = replace_all(kSourceWithHoles, "x = 1", "x = 2");
  EXPECT_EQ(filled_in(*loop_job(), whole), whole);
}

TEST(Infill, PromptServesBothKindsOfModel) {
  const Record<Prompt> prompt = prompt_for(*sample_task(), *loop_job());
  EXPECT_THAT(str(prompt->getUser()), HasSubstr("```cpp\n    const char* text"));
  EXPECT_THAT(str(prompt->getPrefix()),
              HasSubstr("++i) {\n// This was too slow:\n//     const char* text"));
  EXPECT_EQ(str(prompt->getSuffix()), "  }\n}\n");
}

TEST(Diff, ShowsChangesWithTheirContextAlone) {
  EXPECT_EQ(line_diff("a\nb\nc\nd\ne\nf\ng\nh\n", "a\nb\nc\nd\nx\nf\ng\nh\n"),
            "@@\n c\n d\n-e\n+x\n f\n g\n");
  const auto [prefix, middle, suffix] = changed_part("a\nb\na\n", "a\nb\nb\nx\na\n");
  EXPECT_THAT((std::vector{prefix, middle, suffix}), ElementsAre("a\nb\n", "b\nx\n", "a\n"));
}

}  // namespace
}  // namespace cultivar
