#include "mutators/skills/choice.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "mutators/prompt/overhaul.h"
#include "mutators/prompt/prompt.h"
#include "mutators/skills/facts.h"
#include "mutators/skills/file.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/lookup.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

/// What speaks for a skill. Chance adds up to one more.
constexpr double kForStrategy = 2;
constexpr double kForBottleneck = 1;
constexpr double kForEachFact = 0.5;
constexpr double kForItsCode = 1;
constexpr double kForCompletingDesign = 2;
constexpr double kForHavingReproduced = 3;
constexpr double kForBeingUntested = 1;
/// So that every skill that fits gets its turn.
constexpr double kAgainstEachOffer = 0.75;

struct Situation {
  Device::Reader device;
  Language language;
  std::optional<std::string_view> source;
  bool starts_afresh = false;
  Bottleneck bottleneck = Bottleneck::UNKNOWN;
  double share_of_light = NAN;
  std::set<Fact> facts;
};

Situation situation_of(Task::Reader task, ProposeJob::Reader job) {
  const Parent::Reader parent =
      job.getParents().size() > 0 ? job.getParents()[0] : Parent::Reader{};
  const bool starts_afresh = !parent.hasKernel() || needs_overhaul(task, job);
  const Profile::Reader profile = starts_afresh ? Profile::Reader{} : parent.getProfile();
  std::set<Fact> facts = facts_about(task, job, profile);
  // A new design has the reference's launches to fuse.
  if (starts_afresh && job.getSurvey().getReference().getLaunches().size() > 1)
    facts.insert(Fact::SEVERAL_LAUNCHES);
  return {
      .device = job.getDevice(),
      .language = language_of(job),
      .source = parent.hasKernel() ? std::optional{source_of(parent.getKernel())} : std::nullopt,
      .starts_afresh = starts_afresh,
      .bottleneck = profile.getBottleneck(),
      .share_of_light = job.getSurvey().getBoundUs() / parent.getLatencyUs(),
      .facts = std::move(facts)};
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
  const Headroom headroom = now.starts_afresh || share < 0.6 ? Headroom::HIGH
                            : share < 0.8                    ? Headroom::MEDIUM
                                                             : Headroom::LOW;
  // The profile is of the largest workload, and says nothing of the small ones.
  const bool is_for_small =
      any_is(skill.getFacts(), [](Fact fact) { return fact == Fact::SMALL_WORKLOADS; });
  return ((std::isnan(share) && !now.starts_afresh) || admits(skill.getHeadroom(), headroom)) &&
         (is_for_small || now.bottleneck == Bottleneck::UNKNOWN ||
          admits(skill.getBottlenecks(), now.bottleneck));
}

bool source_has_any(capnp::List<capnp::Text>::Reader words, const Situation& now) {
  return now.source && any_is(words, [&](capnp::Text::Reader word) {
           return now.source->find(view(word)) != std::string_view::npos;
         });
}

/// Whether the code that it acts on is there.
bool has_anchor(Skill::Reader skill, const Situation& now) {
  return skill.getWhen().size() == 0 || source_has_any(skill.getWhen(), now);
}

/// All its conditions but that one.
bool applies(Skill::Reader skill, const Situation& now) {
  return suits_device(skill, now.device) && admits(skill.getLanguages(), now.language) &&
         !any_is(skill.getFacts(), [&](Fact fact) { return !now.facts.contains(fact); }) &&
         !source_has_any(skill.getUnless(), now) && meets_profile(skill, now);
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
  merit.add(source_has_any(skill.getWhen(), now), kForItsCode,
            "the parent has the code that it acts on");
  for (const Fact fact : skill.getFacts())
    merit.add(true, kForEachFact, "it needs " + replace_all(name_of(fact), "_", " "));
  merit.add(skill.getVerified().size() > 0, kForHavingReproduced,
            "it has reproduced on " + counted(skill.getVerified().size(), "kernel"));
  merit.add(is_candidate(skill), kForBeingUntested, "it won once, and has yet to reproduce");
  return merit;
}

/// The skills that apply to one job, from which it takes one at a time.
class Shortlist {
 public:
  Shortlist(const std::vector<Record<Skill>>& library, Situation now, const Experience& experience)
      : now_{std::move(now)}, experience_{experience}, random_{experience.seed} {
    for (const Record<Skill>& skill : library) {
      const std::string name = str(skill->getName());
      if (!experience.spent.contains(name) && applies(*skill, now_))
        left_.try_emplace(name, *skill, static_cast<double>(random_() % 1000) / 1000);
    }
  }

  /// Nothing, once none is ready.
  std::optional<Record<Advice>> take_best() {
    std::optional<std::pair<Skill::Reader, Merit>> best;
    for (const auto& [name, entry] : left_) {
      std::optional<Merit> merit = merit_if_ready(entry.first);
      if (!merit) continue;
      merit->score += entry.second + at_or_default(experience_.bias, name);
      // A new design needs the main techniques, however often they have been shown.
      if (!now_.starts_afresh)
        merit->score -= kAgainstEachOffer * at_or_default(experience_.offers, name);
      if (!best || merit->score > best->second.score) best = {entry.first, *merit};
    }
    if (!best) return std::nullopt;
    left_.erase(*taken_.insert(str(best->first.getName())).first);
    best->second.add(best->second.reasons.empty(), 0, "nothing rules it out");
    return Record<Advice>::build([&](Advice::Builder advice) {
      advice.setSkill(best->first);
      advice.setWhy(join(best->second.reasons, "; "));
    });
  }

 private:
  [[nodiscard]] std::optional<Merit> merit_if_ready(Skill::Reader skill) const {
    // A new design can have at once a skill and those that act on the code which that one brings.
    const auto is_taken = [&](capnp::Text::Reader name) { return taken_.contains(str(name)); };
    const bool follows = now_.starts_afresh && any_is(skill.getAfter(), is_taken);
    // One that a model has passed over is taken to be in the kernel already, or of no use to it.
    const auto goes_first = [&](capnp::Text::Reader text) {
      const std::string name = str(text);
      const bool is_due =
          taken_.contains(name) || (left_.contains(name) && has_anchor(left_.at(name).first, now_));
      return is_due && at_or_default(experience_.bias, name) >= 0;
    };
    if (!follows && (!has_anchor(skill, now_) || any_is(skill.getAfter(), goes_first)))
      return std::nullopt;
    Merit merit = merit_of(skill, now_, experience_.strategy);
    merit.add(!has_anchor(skill, now_), kForCompletingDesign,
              "it builds on another that is offered");
    return merit;
  }

  Situation now_;
  const Experience& experience_;
  std::mt19937_64 random_;
  std::map<std::string, std::pair<Skill::Reader, double>> left_;  ///< Each with its luck.
  std::set<std::string> taken_;
};

}  // namespace

bool suits_device(Skill::Reader skill, Device::Reader device) {
  const auto is_this_device = [&](capnp::Text::Reader prefix) {
    return view(device.getArchitecture()).starts_with(view(prefix));
  };
  return admits(skill.getTargets(), name_of(device.getTarget()).c_str()) &&
         (skill.getArchitectures().size() == 0 || any_is(skill.getArchitectures(), is_this_device));
}

std::vector<Record<Advice>> choose_skills(const std::vector<Record<Skill>>& library,
                                          Task::Reader task, ProposeJob::Reader job,
                                          const Experience& experience, std::size_t most) {
  std::vector<Record<Advice>> chosen;
  if (library.empty()) return chosen;
  Shortlist shortlist{library, situation_of(task, job), experience};
  while (chosen.size() < most) {
    std::optional<Record<Advice>> next = shortlist.take_best();
    if (!next) break;
    chosen.push_back(std::move(*next));
  }
  return chosen;
}

}  // namespace cultivar
