#include <set>

#include "mutators/prompt/prompt.h"
#include "mutators/skills/file.h"
#include "search/harvest.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum Operator;

std::vector<std::string> offered_in(ProposeJob::Reader job) {
  std::vector<std::string> names;
  for (const Advice::Reader advice : job.getAdvice())
    names.push_back(str(advice.getSkill().getName()));
  return names;
}

class Learning : public Searching {
 protected:
  void submit(const std::vector<Record<Skill>>& skills, const std::vector<std::string>& more,
              int start = 100) {
    std::vector<std::string> settings{"search.islands=1", "search.crossover_rate=0"};
    settings.insert(settings.begin(), more.begin(), more.end());
    cluster_.submit({simulated_kernel(start)}, settings, [&](Submission::Builder job) {
      fill(job.getLibrary().initSkills(skills.size()), skills);
      job.setLearns(learns_);
    });
    cluster_.run_until();
  }

  static Record<Skill> skill(const std::string& name, const std::string& more = "") {
    return parse_skill("---\nintent: Do it.\n" + more + "---\n", name, name);
  }

  std::vector<Record<Skill>> harvested() { return harvest(search()); }

  bool learns_ = false;
};

TEST_F(Learning, NoSkillIsOfferedTwiceOnOneParent) {
  cluster_.model = [&](ProposeJob::Reader job) -> std::optional<std::string> {
    if (asked_.size() == 4) return std::nullopt;
    const std::vector<std::string> names = offered_in(*asked_.emplace_back(job));
    return fmt::format("SKILL: `{}`\n{}", names.empty() ? "none" : names[0],
                       reply_with(simulated_kernel(static_cast<int>(asked_.size()), "0", "wrong")));
  };
  submit({skill("a"), skill("b"), skill("c")}, {"search.repairs=0", "skills.offered=1"});

  std::multiset<std::string> followed;
  for (const auto& [id, attempt] : search().attempts) {
    if (attempt.conclusion) followed.insert(attempt.skill);
  }
  EXPECT_THAT(followed, ElementsAre("", "a", "b", "c"));
  EXPECT_EQ(asked_[3]->getTried().size(), 3);
}

TEST_F(Learning, EachMemoryCanBeSwitchedOff) {
  script({reply_with(simulated_kernel(50)), reply_with(simulated_kernel(900)), "no", "no"});
  submit({skill("a")}, {"search.memory=false", "search.conclusions=false", "skills.offered=0",
                        "skills.harvest=false"});

  const ProposeJob::Reader last = *asked_.back();
  EXPECT_EQ(last.getWins().size() + last.getTraps().size() + last.getTried().size() +
                last.getAdvice().size(),
            0);
  EXPECT_THAT(harvested(), IsEmpty());
}

TEST_F(Learning, WinIsACandidateUntilItWinsOnAnotherKernel) {
  script({"IDEA: Halve the base.\n```cpp\n" + simulated_kernel(50) + "```", "no"});
  submit({}, {});
  const Record<Skill> candidate = harvested().at(0);
  EXPECT_TRUE(is_candidate(*candidate));
  EXPECT_THAT(str(candidate->getMethod()),
              HasSubstr("-constexpr int kBase = 100;\n+constexpr int kBase = 50;"));
  EXPECT_THAT(offered_in(*asked_.at(1)),
              testing::AnyOf(IsEmpty(), ElementsAre(str(candidate->getName()))));

  // One that is in a stored library is not offered unless a shared library is named.
  Simulation unrelated;
  unrelated.join("only");
  std::vector<std::vector<std::string>> offers;
  unrelated.model = [&](ProposeJob::Reader job) {
    offers.push_back(offered_in(job));
    return "no";
  };
  const auto with_candidate = [&](Submission::Builder job) {
    job.getLibrary().initSkills(1).setWithCaveats(0, *candidate);
    job.getBudget().setCandidates(2);
  };
  unrelated.submit({simulated_kernel(400)}, {"search.islands=1"}, with_candidate);
  unrelated.run_until();
  EXPECT_THAT(offers, ElementsAre(IsEmpty()));

  Simulation later;
  later.join("only");
  later.model = [](ProposeJob::Reader job) {
    return "SKILL: " + offered_in(job).at(0) + "\n" + reply_with(simulated_kernel(200));
  };
  later.submit({simulated_kernel(400)}, {"search.islands=1", "skills.learned=/shared"},
               with_candidate);
  later.run_until();
  const std::vector<Record<Skill>> proved = harvest(later.search());
  ASSERT_EQ(proved.size(), 1);
  EXPECT_EQ(proved[0]->getName(), candidate->getName());
  EXPECT_FALSE(is_candidate(*proved[0]));
}

TEST_F(Learning, OnlyLessonsThatReproduceOnAFreshKernelAreAdmitted) {
  // The expert takes 10. Its four optimisations are worth 2, nothing, 2 and 2 times.
  const std::map<int, int> simpler{{10, 20}, {20, 19}, {19, 40}, {40, 80}};
  bool broke = false;
  cluster_.model = [&](ProposeJob::Reader job) -> std::string {
    asked_.emplace_back(job);
    if (job.getOperator() == DRAFT) return reply_with(simulated_kernel(900));
    const auto base = static_cast<int>(job.getParents()[0].getLatencyUs());
    if (job.getOperator() == REPRODUCE) {
      const bool works = offered_in(job).at(0).find("from-40") == std::string::npos;
      return reply_with(simulated_kernel(works ? base / 3 : base + 1));
    }
    if (job.getOperator() == REDERIVE) {
      return fmt::format(
          "<skill>\nNAME: From {}\nINTENT: Gain: much.\nMETHOD: So:\n```\nx\n```\n</skill>\n{}",
          base, reply_with(simulated_kernel(base / 2)));
    }
    if (!std::exchange(broke, true))
      return "IDEA: The barrier.\n```\n" + simulated_kernel(5, "0", "wrong") + "```";
    if (!simpler.contains(base)) return "Nothing is left.";
    return fmt::format("IDEA: Hint {}.\n```\n{}```", base, simulated_kernel(simpler.at(base)));
  };
  learns_ = true;
  submit({}, {}, 10);
  cluster_.restart_broker();

  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_EQ(std::ranges::count(cluster_.questions(), REDERIVE), 3);
  const std::vector<Record<Skill>> admitted = harvested();
  ASSERT_EQ(admitted.size(), 2);
  EXPECT_THAT(str(admitted[0]->getName()), testing::StartsWith("from-80-"));
  EXPECT_THAT(to_strings(admitted[0]->getVerified()),
              ElementsAre("scale on sim: 3.00 times as fast"));
  EXPECT_THAT(str(admitted[0]->getEvidence()), HasSubstr("The barrier."));
  EXPECT_THAT(to_strings(admitted[1]->getAfter()), ElementsAre(str(admitted[0]->getName())));
  for (const Record<ProposeJob>& job : asked_) {
    if (job->getOperator() == SIMPLIFY) continue;
    EXPECT_THAT(str(prompt_for(*search().task, *job)->getUser()), Not(HasSubstr("kBase = 10;")));
  }
}

TEST_F(Learning, StoreThatSearchesCannotAlsoLearn) {
  script({});
  submit({}, {});
  learns_ = true;
  EXPECT_THROW(submit({}, {}), InputError);
}

TEST_F(Learning, DraftsAfterPlateausChangeOneThingAfterAnother) {
  script({"no", "no", "no", "no"});
  submit({}, {"search.plateau=1"});
  EXPECT_EQ(asked_.at(1)->getDeparture(), Departure::ALGORITHM);
  EXPECT_EQ(asked_.at(3)->getDeparture(), Departure::LAYOUT);
}

TEST_F(Learning, ModelThatOnlyInfillsIsGivenOnlyRegions) {
  const std::string start =
      "// EVOLVE-BLOCK-START\n" + simulated_kernel(100) + "// EVOLVE-BLOCK-END\n";
  script({simulated_kernel(50), simulated_kernel(1, "0", "wrong"), "", ""});
  cluster_.submit({start}, {"search.islands=1", "search.plateau=1"}, [](Submission::Builder job) {
    job.setModels({"fim:sim"});
    job.getBudget().setCandidates(3);
  });
  cluster_.run_until();

  EXPECT_THAT(cluster_.questions(), ElementsAre(INFILL, INFILL));
  EXPECT_EQ(search().champion()->latency_us(), 50);
}

TEST_F(Learning, ModelThatOnlyInfillsAndHasNoRegionEndsTheSearchWithTheReason) {
  script({});
  cluster_.submit({simulated_kernel(100)}, {},
                  [](Submission::Builder job) { job.setModels({"fim:sim"}); });
  cluster_.run_until();
  EXPECT_THAT(str(search().standing->getReason()), HasSubstr("has a region to infill"));
}

}  // namespace
}  // namespace cultivar
