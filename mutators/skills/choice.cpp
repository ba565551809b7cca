#include "mutators/skills/choice.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "mutators/prompt/overhaul.h"
#include "mutators/prompt/prompt.h"
#include "mutators/skills/file.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/lookup.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kSmallBytes = 1 << 20;

/// What speaks for a skill. Chance adds up to one more.
constexpr double kForStrategy = 2;
constexpr double kForBottleneck = 1;
constexpr double kForEachFact = 0.5;
constexpr double kForHavingReproduced = 3;
constexpr double kForBeingUntested = 1;

struct Situation {
  std::string target;
  Language language;
  std::string_view architecture;
  std::optional<std::string_view> source;
  bool starts_afresh = false;
  Bottleneck bottleneck = Bottleneck::UNKNOWN;
  double share_of_light = NAN;
  std::set<Fact> facts;
};

std::set<Fact> facts_about(Task::Reader task, ProposeJob::Reader job, Profile::Reader profile) {
  std::set<Fact> facts;
  const auto note = [&](Fact fact, bool holds) {
    if (holds) facts.insert(fact);
  };
  // Nobody counts a native reference's operations, so unless the task does, it may have products.
  note(Fact::PRODUCTS, task.getReference().getLanguage() != Language::PYTHON);
  for (const auto work : job.getSurvey().getWorkloads()) note(Fact::PRODUCTS, work.getFlops() > 0);
  for (const auto input : task.getInputs())
    note(Fact::NARROW_FLOATS, is_floating(input.getDtype()) && size_of(input.getDtype()) <= 2);
  note(Fact::ONLY_WIDE_FLOATS, !facts.contains(Fact::NARROW_FLOATS));
  for (const auto workload : task.getWorkloads())
    note(Fact::SMALL_WORKLOADS, bytes_of(task, workload) < kSmallBytes);
  unsigned launches = 0;
  for (const Launch::Reader launch : profile.getLaunches()) {
    launches += launch.getCount();
    note(Fact::SPILLS, launch.getSpillBytes() > 0);
  }
  note(Fact::SEVERAL_LAUNCHES, launches > 1);
  note(Fact::SEVERAL_WORKLOADS, task.getWorkloads().size() > 1);
  note(Fact::CONSTANTS, has_constants(task));
  note(Fact::LIBRARIES, task.getLibraries().size() > 0 && task.getPolicy().getLibraryCalls());
  note(Fact::LIBRARIES, !offered_libraries(task, job.getDevice()).empty());
  note(Fact::LOWER_PRECISION, task.getPolicy().getLowerPrecision());
  return facts;
}

Situation situation_of(Task::Reader task, ProposeJob::Reader job) {
  const Parent::Reader parent =
      job.getParents().size() > 0 ? job.getParents()[0] : Parent::Reader{};
  const bool starts_afresh = !parent.hasKernel() || needs_overhaul(task, job);
  const Profile::Reader profile = starts_afresh ? Profile::Reader{} : parent.getProfile();
  return {
      .target = name_of(job.getDevice().getTarget()),
      .language = language_of(job),
      .architecture = view(job.getDevice().getArchitecture()),
      .source = parent.hasKernel() ? std::optional{source_of(parent.getKernel())} : std::nullopt,
      .starts_afresh = starts_afresh,
      .bottleneck = profile.getBottleneck(),
      .share_of_light = job.getSurvey().getBoundUs() / parent.getLatencyUs(),
      .facts = facts_about(task, job, profile)};
}

template <typename List, typename Matches>
bool any_is(const List& list, const Matches& matches) {
  return std::ranges::any_of(to_vector(list), matches);
}

template <typename List, typename Value>
bool admits(const List& list, const Value& value) {
  return list.size() == 0 || any_is(list, [&](const auto& each) { return each == value; });
}

bool meets_profile(Skill::Reader skill, const Situation& now) {
  const double share = now.share_of_light;
  const Headroom headroom = share < 0.6   ? Headroom::HIGH
                            : share < 0.8 ? Headroom::MEDIUM
                                          : Headroom::LOW;
  // The profile is of the largest workload, and says nothing of the small ones.
  const bool is_for_small =
      any_is(skill.getFacts(), [](Fact fact) { return fact == Fact::SMALL_WORKLOADS; });
  return (std::isnan(share) || admits(skill.getHeadroom(), headroom)) &&
         (is_for_small || now.bottleneck == Bottleneck::UNKNOWN ||
          admits(skill.getBottlenecks(), now.bottleneck));
}

bool applies(Skill::Reader skill, const Situation& now) {
  const auto is_in_source = [&](capnp::Text::Reader word) {
    return now.source && now.source->find(view(word)) != std::string_view::npos;
  };
  const auto is_this_device = [&](capnp::Text::Reader prefix) {
    return now.architecture.starts_with(view(prefix));
  };
  return admits(skill.getTargets(), now.target.c_str()) &&
         admits(skill.getLanguages(), now.language) &&
         (skill.getArchitectures().size() == 0 ||
          any_is(skill.getArchitectures(), is_this_device)) &&
         !any_is(skill.getFacts(), [&](Fact fact) { return !now.facts.contains(fact); }) &&
         (skill.getWhen().size() == 0 || any_is(skill.getWhen(), is_in_source)) &&
         !any_is(skill.getUnless(), is_in_source) && meets_profile(skill, now);
}

struct Merit {
  double score = 0;
  std::vector<std::string> reasons;

  void add(bool holds, double weight, std::string reason) {
    if (!holds) return;
    score += weight;
    reasons.push_back(std::move(reason));
  }
};

Merit merit_of(Skill::Reader skill, const Situation& now, std::string_view strategy) {
  Merit merit;
  merit.add(skill.getBottlenecks().size() > 0 && admits(skill.getBottlenecks(), now.bottleneck),
            kForBottleneck, "the parent's bottleneck is " + name_of(now.bottleneck));
  merit.add(
      skill.getHeadroom().size() > 0 && !std::isnan(now.share_of_light), 0,
      fmt::format("the parent is at {:.0f}% of the speed of light", 100 * now.share_of_light));
  merit.add(!strategy.empty() && view(skill.getStrategy()) == strategy, kForStrategy,
            "it suits the island's strategy");
  for (const Fact fact : skill.getFacts())
    merit.add(true, kForEachFact, "it needs " + replace_all(name_of(fact), "_", " "));
  merit.add(skill.getVerified().size() > 0, kForHavingReproduced,
            "it has reproduced on " + counted(skill.getVerified().size(), "kernel"));
  merit.add(is_candidate(skill), kForBeingUntested, "it won once, and has yet to reproduce");
  merit.add(merit.reasons.empty(), 0, "nothing rules it out");
  return merit;
}

}  // namespace

std::vector<Record<Advice>> choose_skills(const std::vector<Record<Skill>>& library,
                                          Task::Reader task, ProposeJob::Reader job,
                                          const Experience& experience, std::size_t most) {
  const Situation now = situation_of(task, job);
  std::map<std::string, Skill::Reader> fitting;
  for (const Record<Skill>& skill : library) {
    const std::string name = str(skill->getName());
    if (!experience.spent.contains(name) && applies(*skill, now)) fitting.emplace(name, *skill);
  }
  // One that a model has passed over is taken to be in the kernel already, or of no use to it.
  const auto goes_first = [&](capnp::Text::Reader name) {
    return fitting.contains(str(name)) && at_or_default(experience.bias, str(name)) >= 0;
  };

  std::mt19937_64 random{experience.seed};
  std::multimap<double, Record<Advice>, std::greater<>> ranked;
  for (const auto& [name, skill] : fitting) {
    if (!now.starts_afresh && any_is(skill.getAfter(), goes_first)) continue;
    const Merit merit = merit_of(skill, now, experience.strategy);
    ranked.emplace(merit.score + at_or_default(experience.bias, name) +
                       (static_cast<double>(random() % 1000) / 1000),
                   Record<Advice>::build([&, &skill = skill](Advice::Builder advice) {
                     advice.setSkill(skill);
                     advice.setWhy(join(merit.reasons, "; "));
                   }));
  }
  std::vector<Record<Advice>> chosen;
  for (const auto& [score, advice] : ranked) {
    if (chosen.size() < most) chosen.push_back(advice);
  }
  return chosen;
}

}  // namespace cultivar
