#include <gmock/gmock.h>

#include <set>

#include "mutators/skills/choice.h"
#include "mutators/skills/file.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/settings.h"
#include "tests/support/message_of.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

Record<Skill> skill(const std::string& name, const std::string& more = "") {
  return parse_skill("---\nintent: Do it.\n" + more + "\n---\nLike so.\n", name, name + ".md");
}

Record<Library> library_with(const fs::path& learned, const std::vector<std::string>& more = {}) {
  return load_library(
      with_overrides(with_overrides({}, more), {"skills.learned=" + learned.string()})
          ->getSkills());
}

/// For a CUDA parent that is bound by memory, at half the speed of light.
std::vector<std::string> chosen(const std::vector<Record<Skill>>& library,
                                const Experience& experience = {}, std::size_t most = 9) {
  const auto job = Record<ProposeJob>::build([](ProposeJob::Builder built) {
    built.getDevice().setTarget(Target::CUDA);
    built.getDevice().setArchitecture("sm_90a");
    built.getSurvey().setBoundUs(5);
    Parent::Builder parent = built.initParents(1)[0];
    parent.setKernel(*make_kernel(Language::CUDA, "__shared__ float tile[32];"));
    parent.setLatencyUs(10);
    parent.getProfile().setBottleneck(Bottleneck::MEMORY);
  });
  std::vector<std::string> names;
  for (const auto& advice : choose_skills(library, *sample_task(), *job, experience, most))
    names.push_back(str(advice->getSkill().getName()));
  return names;
}

TEST(Skills, BuiltInOnesAreWholeAndSurviveBeingWritten) {
  const Record<Library> library = library_with("/nowhere");
  std::set<std::string> names;
  std::set<std::string> named;
  std::set<std::string> targets;
  for (const Skill::Reader each : library->getSkills()) {
    const std::string name = *names.insert(str(each.getName())).first;
    for (const auto earlier : each.getAfter()) named.insert(str(earlier));
    for (const auto target : each.getTargets()) targets.insert(str(target));
    EXPECT_TRUE(each.hasAnchor() && each.hasPreconditions() && each.hasEffect() && each.hasRisks())
        << name;
    EXPECT_EQ(parse_skill(skill_file(each), name, name), Record<Skill>{each}) << name;
  }
  EXPECT_GE(names.size(), 30);
  EXPECT_THAT(named, testing::IsSubsetOf(names));
  EXPECT_THAT(targets, ElementsAre("cpu", "cuda", "neuron"));
}

TEST(Skills, TextFromAModelStaysTextInItsFile) {
  const auto hostile = skill("x").with([](Skill::Builder changed) {
    changed.setIntent("a: b\n---\ntargets: [cpu] # \"");
    changed.setMethod("---\nintent: other");
  });
  EXPECT_EQ(parse_skill(skill_file(*hostile), "x", "x"), hostile);
  EXPECT_EQ(skill_name_from("../../Use `fma`!"), "use-fma");
}

TEST(Skills, MistakeIsNamedWithItsLine) {
  const auto refusal = [](const std::string& more) {
    return message_of<InputError>([&] { skill("mine", more); });
  };
  EXPECT_THAT(refusal("bottleneck: memory"),
              HasSubstr("mine.md:3: there is no key 'bottleneck'; did you mean 'bottlenecks'?"));
  EXPECT_THAT(refusal("risks: x\nheadroom: [hihg]"),
              HasSubstr("mine.md:4: unknown value of headroom"));
  EXPECT_THAT(refusal("targets: gpu"), HasSubstr("unknown target 'gpu'"));
  EXPECT_THAT(refusal("risks: a: b"), HasSubstr("quote any text"));
  EXPECT_THAT(refusal("intent: Again."), HasSubstr("twice"));
  EXPECT_THAT(message_of<InputError>([] { parse_skill("# Title", "a", "a.md"); }),
              HasSubstr("no front matter"));
}

TEST(Skills, UsersFolderAddsAndReplacesHoweverItsFilesWereSaved) {
  const TempDir folder;
  write_file(folder.path() / "learned/a.md", "---\nintent: Old.\n---\n");
  write_file(folder.path() / "own é/a.md", "\xEF\xBB\xBF\r\n--- \r\nintent: New.\r\n---");
  write_file(folder.path() / "own é/README.md", "About these.");
  const Record<Library> library = library_with(
      folder.path() / "learned",
      {"skills.built_in=false", "skills.folders=" + (folder.path() / "own é").string()});
  ASSERT_EQ(library->getSkills().size(), 1);
  EXPECT_EQ(str(library->getSkills()[0].getIntent()), "New.");
  EXPECT_THROW(library_with("/nowhere", {"skills.folders=/nowhere"}), InputError);
}

TEST(Skills, MergingKeepsAnEditAndEveryProof) {
  const TempDir folder;
  save_skill(folder.path(), *skill("a", "risks: Edited.\nverified: [here]"));
  merge_skill(folder.path(), *skill("a", "verified: [there]"));
  const Record<Library> library = library_with(folder.path(), {"skills.built_in=false"});
  EXPECT_EQ(str(library->getSkills()[0].getRisks()), "Edited.");
  EXPECT_THAT(to_strings(library->getSkills()[0].getVerified()), ElementsAre("here", "there"));
}

TEST(Skills, OnlyThoseWhoseConditionsHoldAreOffered) {
  EXPECT_THAT(
      chosen({skill("fits",
                    "targets: cuda\nlanguages: cuda\narchitectures: sm_90\nbottlenecks: memory\n"
                    "headroom: high\nrequires: several_workloads\nwhen: __shared__"),
              skill("target", "targets: neuron"), skill("language", "languages: python"),
              skill("device", "architectures: sm_100"), skill("bottleneck", "bottlenecks: compute"),
              skill("headroom", "headroom: low"), skill("fact", "requires: spills"),
              skill("when", "when: wgmma"), skill("unless", "unless: __shared__")}),
      ElementsAre("fits"));
}

TEST(Skills, OneWaitsForThoseThatGoBeforeIt) {
  const std::vector library{skill("first"), skill("second", "after: [first, elsewhere]")};
  EXPECT_THAT(chosen(library), ElementsAre("first"));
  EXPECT_THAT(chosen(library, {.spent = {"first"}}), ElementsAre("second"));
}

TEST(Skills, ProofAndTheIslandsStrategyGoFirst) {
  EXPECT_THAT(chosen({skill("a"), skill("proved", "verified: there"), skill("b"),
                      skill("apt", "strategy: memory")},
                     {.strategy = "memory"}, 2),
              UnorderedElementsAre("proved", "apt"));
}

/// The built-in skills for a draft, on an H100, of a task in bfloat16 with this reference.
std::vector<std::string> for_draft(const std::string& reference, double flops, std::size_t most) {
  const auto task = sample_task().with([&](Task::Builder changed) {
    changed.setReference(*make_kernel(Language::PYTHON, reference));
    changed.getInputs()[0].setDtype(Dtype::BFLOAT16);
  });
  const auto job = Record<ProposeJob>::build([&](ProposeJob::Builder built) {
    built.getDevice().setTarget(Target::CUDA);
    built.getDevice().setArchitecture("sm_90a");
    built.getSurvey().setBytesPerSecond(3e12);
    built.getSurvey().setFlopsPerSecond(8e14);
    for (auto work : built.getSurvey().initWorkloads(2)) work.setFlops(flops);
  });
  const Record<Library> built_in = library_with("/nowhere");
  std::vector<Record<Skill>> library;
  for (const Skill::Reader each : built_in->getSkills()) library.emplace_back(each);
  std::vector<std::string> names;
  for (const auto& advice : choose_skills(library, *task, *job, {.strategy = "pipelining"}, most))
    names.push_back(str(advice->getSkill().getName()));
  return names;
}

TEST(Skills, DraftOfALargeProductIsShownTmaAndThenMulticast) {
  EXPECT_THAT(
      for_draft("y = x @ w", 1e9, 8),
      testing::IsSupersetOf({"wgmma", "tma-loads", "warp-specialisation", "cluster-multicast"}));
  EXPECT_THAT(for_draft("y = x @ w", 1e9, 99), Not(Contains("skinny-product")));
  EXPECT_THAT(for_draft("y = x @ w", 1e3, 99),
              AllOf(Contains("skinny-product"), Not(Contains("wgmma"))));
}

TEST(Skills, FitFollowsWhatTheReferenceCallsAndNotItsComments) {
  const auto is_for_rows = AnyOf("online-softmax", "row-in-registers", "cheaper-maths");
  EXPECT_THAT(for_draft("y = x.expand(2)  # Before softmax(y).", 0, 99),
              Not(Contains(is_for_rows)));
  EXPECT_THAT(for_draft("y = F.softmax(x)", 0, 99), Contains(is_for_rows).Times(3));
  EXPECT_THAT(for_draft("y = F.softmax(x)", 0, 99), Not(Contains("split-kv-decode")));
}

}  // namespace
}  // namespace cultivar
