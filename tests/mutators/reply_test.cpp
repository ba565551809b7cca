#include "mutators/reply/reply.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <array>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kParent = R"(constexpr int kStep = 1;  // knob: 1 2
extern "C" void run(float* y) {
  y[0] = 0;
  y[1] = 1;
  y[0] = 0;
}
)";

constexpr const char* kMarked = R"(constexpr int kStep = 1;  // knob: 1 2
extern "C" void run(float* y) {
  // EVOLVE-BLOCK-START
  y[1] = 1;
  /* EVOLVE-BLOCK-END */
}
)";

constexpr const char* kOther = "extern \"C\" void run(float* y) { y[2] = 2; }\n";

Record<ProposeJob> job_on(const std::vector<std::string>& sources,
                          Language language = Language::CPP) {
  return Record<ProposeJob>::build([&](ProposeJob::Builder job) {
    job.setOperator(sources.empty() ? Operator::DRAFT : Operator::MUTATE);
    auto parents = job.initParents(sources.size());
    for (unsigned i = 0; i < sources.size(); ++i) {
      parents[i].setKernel(*make_kernel(language, sources[i]));
    }
  });
}

Record<Proposal> read(const std::string& text, const Record<ProposeJob>& job = job_on({kParent}),
                      Completion::Ending ending = Completion::Ending::COMPLETE) {
  return read_reply(*job, *Record<Completion>::build([&](Completion::Builder completion) {
    completion.setText({text.c_str(), text.size()});
    completion.setEnding(ending);
  }));
}

/// The child's source, or the reason why there is none.
std::string result(const Record<Proposal>& proposal) {
  return proposal->hasKernel() ? std::string{source_of(proposal->getKernel())}
                               : str(proposal->getReason());
}

std::string edit(const std::string& search, const std::string& replacement) {
  return fmt::format("<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n", search, replacement);
}

std::string fence(const std::string& code) { return fmt::format("```cpp\n{}```\n", code); }

TEST(Reply, DraftOfARepositoryEditsItsFilesOrReplacesSomeOfThem) {
  const std::string files = "#pragma file \"a.cc\"\nint a;\n#pragma file \"b.h\"\nint b;\n";
  const auto draft = job_on({}).with(
      [&](ProposeJob::Builder job) { job.setFrame(*make_kernel(Language::CPP, files)); });
  const std::string changed = "#pragma file \"a.cc\"\nint a;\n#pragma file \"b.h\"\nlong b;\n";
  EXPECT_EQ(result(read(edit("int b;", "long b;"), draft)), changed);
  EXPECT_EQ(result(read(fence("#pragma file \"b.h\"\nlong b;\n"), draft)), changed);
  EXPECT_THAT(result(read(fence("long b;\n"), draft)), HasSubstr("its `#pragma file` line"));
  EXPECT_THAT(result(read(fence("#pragma file \"test.cc\"\nint c;\n"), draft)),
              HasSubstr("'test.cc' is not a file that may change"));
}

TEST(Reply, WholeFileBecomesAChildInTheDevicesLanguage) {
  const auto job = job_on({}).with(
      [](ProposeJob::Builder changed) { changed.initDevice().setTarget(Target::CUDA); });
  const auto proposal = read("IDEA: Write it once.\n" + fence(kOther), job);
  EXPECT_EQ(proposal->getOutcome(), Outcome::CHILD);
  EXPECT_EQ(view(proposal->getIdea()), "Write it once.");
  EXPECT_EQ(proposal->getKernel().getLanguage(), Language::CUDA);
  EXPECT_EQ(result(proposal), kOther);
}

TEST(Reply, LastFenceThatDefinesRunIsTaken) {
  EXPECT_EQ(result(read(fence(kMarked) + fence(kOther) + fence("extern \"C\" void run(float*);\n") +
                        fence("int main() { run(y); }\n"))),
            kOther);
}

TEST(Reply, LongFenceMayHoldAShortOne) {
  const std::string source = std::string{"/*\n```\n*/\n"} + kOther;
  EXPECT_EQ(result(read("````cpp\n" + source + "````")), source);
}

TEST(Reply, WithoutADefinitionOfRunThereIsNoCode) {
  for (const std::string& text :
       {std::string{}, fence("void run() {}\n"), std::string{"```cpp\nint a;\n"},
        std::string{"Write `extern \"C\" void run(float* y) { ... }` yourself.\n```"}}) {
    EXPECT_EQ(read(text)->getOutcome(), Outcome::NO_CODE) << text;
  }
}

/// Ways to fence a file loosely. FILE has its last line end, and BARE has none.
constexpr std::array kLooseForms{
    "```cpp\nFILE```\n```",
    "```cpp\nFILE```\n```\n```",
    "FILE```",
    "BARE```",
    "```cpp\nFILE",
    "FILE",
    "Here's the kernel (unrolled\n\nFILE",
    "cpp\nFILE",
    "here's how: ```cpp\nFILE```",
    "Here it is: ```cpp\nBARE```",
    "```cpp\nBARE```",
    "```cpp\nBARE```\n```",
    "```cpp\nFILE``` That is all.",
    "```cpp\nFILE```cpp",
    "````cpp\nFILE```",
    "```cpp\nFILE~~~",
    "```cpp\nFILE``",
    "```markdown\n```cpp\nFILE```\n```",
    "````markdown\nThe file:\n```cpp\nFILE```\nDone.\n````",
    "<code>\nFILE</code>",
    "```cpp\nOLD```\nOr better: ```cpp\nFILE```",
    "```cpp\nOLD```\nOr better:\n```cpp\nFILE",
    "```cpp\nOLD\nOr better:\n```cpp\nFILE```",
    "```cpp\nFILE```\nBuild it so:\n```sh\nmake all",
};

void expect_every_loose_form_to_give(const std::string& file, const std::string& old,
                                     Language language) {
  const std::string bare{trim(file)};
  for (const char* form : kLooseForms) {
    for (const char* after :
         {"", "\n\nIt's faster (I hope.\n- one pass;\n**Note:** try {1, 2}\n"}) {
      const std::string body =
          replace_all(replace_all(replace_all(form, "OLD", old), "BARE", bare), "FILE", file);
      const auto proposal = read("IDEA: Use x = f(y);\n" + body + after, job_on({old}, language));
      EXPECT_EQ(result(proposal), file) << form << after;
      EXPECT_EQ(view(proposal->getIdea()), "Use x = f(y);") << form;
    }
  }
}

TEST(Reply, NativeFileIsFoundHoweverLooselyItIsFenced) {
  expect_every_loose_form_to_give(R"(// Don't do this {
#include <cmath>
#define TWICE(x) \
  Twice again
/* A note.
It goes on (and on.
*/
namespace {
using Vec = float;
}

template <int N>
Vec half(Vec a)
{
  return a / N;
}
extern "C" void run(float* y,
                    int n) {
  y[0] = half<2>('}');
}  // run
)",
                                  kOther, Language::CPP);
}

TEST(Reply, PythonFileIsFoundHoweverLooselyItIsFenced) {
  expect_every_loose_form_to_give(R"py("""A kernel.

It goes on (and on.
"""
import torch
BLOCK = 128  # Don't.
Pair = tuple[int,
  int]


@torch.no_grad()
def run(x, y):
    Y: torch.Tensor

    y.copy_(x)
)py",
                                  "def run(x, y):\n    pass\n", Language::PYTHON);
}

TEST(Reply, FenceInAStringIsPartOfTheFile) {
  const std::string source = std::string{"auto a = R\"x(\nSee: ```cpp {\n)x\";\n"} + kOther;
  EXPECT_EQ(result(read(fence(source))), source);
  EXPECT_EQ(result(read("```cpp\n" + source)), source);
}

TEST(Reply, WholeReplyMayBeInOneFence) {
  for (const std::string& body : {std::string{kOther}, fence(kOther)}) {
    const auto proposal = read("```markdown\nIDEA: Unroll.\n" + body + "```");
    EXPECT_EQ(result(proposal), kOther);
    EXPECT_EQ(view(proposal->getIdea()), "Unroll.");
  }
}

TEST(Reply, FenceInAListLosesItsIndentation) {
  EXPECT_EQ(result(read("1. Use:\n   ```python\n   def run(x):\n       pass\n   ```",
                        job_on({"a = 1\n"}, Language::PYTHON))),
            "def run(x):\n    pass\n");
}

TEST(Reply, CodeAmongProseNeverOverridesAFenceOrAnEdit) {
  const std::string quoted = std::string{"It was:\n"} + kMarked;
  EXPECT_EQ(result(read(fence(kOther) + quoted)), kOther);
  EXPECT_EQ(result(read(edit("  y[1] = 1;", "  y[1] = 3;") + quoted)),
            replace_all(kParent, "y[1] = 1", "y[1] = 3"));
}

TEST(Reply, LineOfUnfencedCodeIsNotTakenForTheIdea) {
  EXPECT_EQ(str(read(kOther)->getIdea()), "no idea stated (mutate)");
}

TEST(Reply, EditsMayBeFencedLoosely) {
  const std::string change = edit("  y[1] = 1;", "  y[1] = 3;");
  for (const std::string& text :
       {"```diff\n" + change, change + "```", fence(change) + "```", "So: ```\n" + change + "```",
        "```\n" + std::string{trim(change)} + "```",
        edit("```cpp\n  y[1] = 1;\n```", "```cpp\n  y[1] = 3;\n```")}) {
    EXPECT_EQ(result(read(text)), replace_all(kParent, "y[1] = 1", "y[1] = 3")) << text;
  }
}

TEST(Reply, RegionMayBeFencedLoosely) {
  const auto job = job_on({kMarked}).with([](ProposeJob::Builder infill) {
    infill.setOperator(Operator::INFILL);
    infill.getHole().setBegin(3);
    infill.getHole().setEnd(4);
  });
  for (const char* text : {"```cpp\n  y[1] = 3;\n```\n```", "```cpp\n  y[1] = 3;```\nDone.",
                           "Try: ```cpp\n  y[1] = 3;\n```", "IDEA: Three.\n  y[1] = 3;\n"}) {
    EXPECT_EQ(result(read(text, job)), replace_all(kMarked, "y[1] = 1", "y[1] = 3")) << text;
  }
  EXPECT_EQ(read("sorry, no", job)->getOutcome(), Outcome::NO_CODE);
}

TEST(Reply, EditsApplyInOrderFencedOrNot) {
  const std::string edits = edit("  y[1] = 1;", "  y[1] = 2;") + edit("  y[1] = 2;", "  y[1] = 3;");
  const std::string expected = replace_all(kParent, "y[1] = 1", "y[1] = 3");
  EXPECT_EQ(result(read(edits)), expected);
  EXPECT_EQ(result(read(fence(edits))), expected);
  EXPECT_EQ(result(read(replace_all(edits, "\n", "\r\n"))), expected);
  EXPECT_EQ(result(read("It was:\n" + fence(kOther) + edits)), expected);
  EXPECT_EQ(result(read(edits + "Or rather:\n" + fence(kOther))), kOther);
}

TEST(Reply, EditToleratesIndentationAndKeepsTheParents) {
  EXPECT_EQ(result(read(edit("y[1] = 1;  ", "if (y)\n  y[1] = 2;"))),
            replace_all(kParent, "  y[1] = 1;", "  if (y)\n    y[1] = 2;"));
}

TEST(Reply, ExactMatchGoesBeforeTolerantOnes) {
  EXPECT_EQ(result(read(edit("  a;", "  b;"), job_on({"a;\n  a;\n    a;\n"}))),
            "a;\n  b;\n    a;\n");
}

TEST(Reply, EditMayMatchPartOfALineButNotOfAWord) {
  EXPECT_EQ(result(read(edit("kStep = 1;", "kStep = 2;"))), replace_all(kParent, "p = 1", "p = 2"));
  EXPECT_EQ(read(edit("Step = 1;", "Step = 2;"))->getOutcome(), Outcome::BAD_EDIT);
}

TEST(Reply, EmptyReplacementDeletesTheLines) {
  EXPECT_EQ(result(read("<<<<<<< SEARCH\n  y[1] = 1;\n=======\n>>>>>>> REPLACE")),
            replace_all(kParent, "  y[1] = 1;\n", ""));
}

TEST(Reply, OneUnmatchedEditSpoilsAllAndQuotesTheNearestLines) {
  const auto proposal =
      read(edit("  y[1] = 1;", "  y[1] = 2;") + edit("void run(double* y) {", "x"));
  EXPECT_EQ(proposal->getOutcome(), Outcome::BAD_EDIT);
  EXPECT_THAT(result(proposal),
              AllOf(HasSubstr("block 2 matches nothing"), HasSubstr("double* y"),
                    HasSubstr("From line 2:\n| extern \"C\" void run(float* y)")));
}

TEST(Reply, AmbiguousEditShowsEachPlace) {
  const auto proposal = read(edit("  y[0] = 0;", "  y[0] = 5;"));
  EXPECT_EQ(proposal->getOutcome(), Outcome::BAD_EDIT);
  EXPECT_THAT(result(proposal), AllOf(HasSubstr("more than one place"), HasSubstr("From line 2"),
                                      HasSubstr("From line 4")));
}

TEST(Reply, MalformedEditsAreBad) {
  for (const std::string& text : {edit("", "x"), edit("  y[1] = 1;", "a\n=======\nb"),
                                  std::string{"<<<<<<< SEARCH\n  y[1] = 1;\n>>>>>>> REPLACE\n"},
                                  edit("  y[1] = 1;", "a") + "b\n=======\nc\n>>>>>>> REPLACE\n"}) {
    EXPECT_EQ(read(text)->getOutcome(), Outcome::BAD_EDIT) << text;
  }
}

TEST(Reply, EditsNeedAParent) {
  EXPECT_THAT(result(read(edit("a = 1", "a = 2"), job_on({}))), HasSubstr("whole file"));
}

TEST(Reply, ChildOfAPythonKernelIsPython) {
  const auto python = job_on({"a = 1\n"}, Language::PYTHON);
  EXPECT_EQ(result(read(edit("a = 1", "a = 2"), python)), "a = 2\n");
  EXPECT_EQ(read(fence("def run(x, y):\n    pass\n"), python)->getKernel().getLanguage(),
            Language::PYTHON);
  EXPECT_THAT(result(read(fence(kOther), python)), HasSubstr("def run("));
}

TEST(Reply, MarkedRegionMayChange) {
  const std::string changed = replace_all(kMarked, "y[1] = 1;", "y[1] = 2;\n  y[2] = 3;");
  EXPECT_EQ(result(read(edit("  y[1] = 1;", "  y[1] = 2;\n  y[2] = 3;"), job_on({kMarked}))),
            changed);
  EXPECT_EQ(read(fence(changed + "\n"), job_on({kMarked}))->getOutcome(), Outcome::CHILD);
}

TEST(Reply, NothingOutsideTheMarkedRegionMayChange) {
  for (const std::string& text :
       {edit("kStep = 1;", "kStep = 2;"), edit("  /* EVOLVE-BLOCK-END */", "  y[2] = 2;"),
        fence(replace_all(kMarked, "float*", "float *")), fence(std::string{kMarked} + "int a;\n"),
        fence(kOther)}) {
    const auto proposal = read(text, job_on({kMarked}));
    EXPECT_EQ(proposal->getOutcome(), Outcome::BAD_EDIT) << text;
    EXPECT_THAT(result(proposal), HasSubstr("only lines between"));
  }
}

TEST(Reply, CutOffReplyIsTruncated) {
  for (const std::string& text :
       {fence(kOther) + "```cpp\nextern \"C\" void run(float* y) {\n  y[0] =",
        "```cpp\n" + std::string{kOther} + "/* The", "<think>" + fence(kOther),
        edit("  y[1] = 1;", "a") + "<<<<<<< SEARCH\n}\n=======\n"}) {
    EXPECT_EQ(read(text)->getOutcome(), Outcome::TRUNCATED) << text;
  }
  EXPECT_EQ(read(fence(kOther), job_on({}), Completion::Ending::TRUNCATED)->getOutcome(),
            Outcome::TRUNCATED);
}

TEST(Reply, RefusalKeepsItsCause) {
  const auto proposal = read("too long", job_on({}), Completion::Ending::REFUSED);
  EXPECT_EQ(proposal->getOutcome(), Outcome::REFUSED);
  EXPECT_THAT(result(proposal), HasSubstr("too long"));
}

TEST(Reply, ThinkingIsIgnored) {
  EXPECT_EQ(read("<think>\n" + fence(kOther) + "</think>No.")->getOutcome(), Outcome::NO_CODE);
  EXPECT_EQ(result(read("```\nhalf a thought</think>\n" + fence(kOther))), kOther);
}

TEST(Reply, CopyOfEitherParentIsUnchanged) {
  const auto job = job_on({kParent, kOther});
  EXPECT_EQ(read(edit("  y[1] = 1;", "  y[1]=1;  // fast"), job)->getOutcome(), Outcome::UNCHANGED);
  EXPECT_EQ(read(fence(kOther), job)->getOutcome(), Outcome::UNCHANGED);
}

TEST(Reply, BadKnobCommentIsExplained) {
  const auto proposal = read("IDEA: More.\n" + edit("// knob: 1 2", "// knob: 1 many"));
  EXPECT_EQ(proposal->getOutcome(), Outcome::BAD_KNOBS);
  EXPECT_EQ(view(proposal->getIdea()), "More.");
  EXPECT_THAT(result(proposal), HasSubstr("'many'"));
}

TEST(Reply, IdeaIsFoundHoweverItIsDressed) {
  for (const std::string text : {"**IDEA:** Unroll.\n", "Well.\n**Idea**: Unroll.\n",
                                 "## IDEA:\n\nUnroll.\n", "# Plan\nUnroll.\nThe file:\n"}) {
    EXPECT_EQ(str(read(text + fence(kOther))->getIdea()), "Unroll.") << text;
  }
  EXPECT_EQ(str(read(fence(kOther))->getIdea()), "no idea stated (mutate)");
  EXPECT_EQ(read("IDEA: " + std::string(999, 'a'))->getIdea().size(), 500);
}

TEST(Reply, RepairKeepsTheOriginalIdea) {
  const auto job = job_on({kParent}).with([](ProposeJob::Builder repair) {
    repair.setOperator(Operator::REPAIR);
    repair.setIdea("Unroll.");
  });
  EXPECT_EQ(str(read("IDEA: Fix a typo.\n" + fence(kOther), job)->getIdea()), "Unroll.");
}

TEST(Reply, AnyBytesGetAnOutcome) {
  const std::vector<std::string> pieces{"<<<<<<< SEARCH\n",
                                        "=======\n",
                                        ">>>>>>> REPLACE\n",
                                        "```\n",
                                        "IDEA:",
                                        "<think>",
                                        "</think>",
                                        "  y[1] = 1;\n",
                                        "}\n",
                                        "\n",
                                        kOther,
                                        fence(kOther),
                                        edit("}", "// knob: 1")};
  const auto piece = rc::gen::weightedOneOf<std::string>(
      {{4, rc::gen::elementOf(pieces)}, {1, rc::gen::arbitrary<std::string>()}});
  EXPECT_TRUE(rc::check([&] {
    const auto parts = *rc::gen::scale(0.1, rc::gen::container<std::vector<std::string>>(piece));
    const auto proposal = read(join(parts, ""), job_on({*rc::gen::element(kParent, kMarked)}));
    const bool child = proposal->getOutcome() == Outcome::CHILD;
    RC_ASSERT(proposal->hasKernel() == child);
    RC_ASSERT((proposal->getReason().size() == 0) == child);
    RC_ASSERT(view(proposal->getIdea()).find('\n') == std::string_view::npos);
  }));
}

}  // namespace
}  // namespace cultivar
