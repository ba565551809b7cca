#include "search/harvest.h"

#include <algorithm>
#include <ranges>

#include "mutators/reply/markdown.h"
#include "mutators/skills/file.h"
#include "population/strategies.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/hash.h"
#include "support/source/diff.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

/// A win must gain this much over its parent to be worth other searches' attempts.
constexpr double kLeastGainForSkill = 1.03;
/// A longer change is a rewrite, not one optimisation.
constexpr std::size_t kMostDiffBytes = 8000;
constexpr std::size_t kMostRefusals = 3;

/// A skill is offered only where it has been seen to work.
void set_scope(Skill::Builder skill, const Search& search, VariantId seen_in) {
  skill.initTargets(1).set(0, name_of(search.target));
  skill.setLanguages({search.family_of(seen_in).kernel->getLanguage()});
  if (search.target == Target::CPU) return;
  const std::string architecture = str(search.device().getArchitecture());
  skill.initArchitectures(1).set(0,
                                 architecture.substr(0, architecture.find_last_not_of("af") + 1));
}

std::string place_of(const Search& search) {
  return fmt::format("{} on {}", search.task->getName(), search.device_class);
}

/// The longest line that a change brings. A kernel that has it is taken to have the change.
std::string_view mark_of(std::string_view before, std::string_view after) {
  std::string_view mark;
  for (const std::string_view whole : split(after, '\n')) {
    const std::string_view line = trim(whole);
    if (line.size() > mark.size() && before.find(line) == std::string_view::npos) mark = line;
  }
  return mark;
}

std::optional<Record<Skill>> candidate_from(const Search& search, const Attempt& win, double gain) {
  const VariantState& parent = search.members.at(win.parents.at(0));
  const std::string before{source_of(*search.kernel_of(parent.id()))};
  const std::string after{source_of(*search.kernel_of(search.family_of(win.child).best))};
  const std::string diff = line_diff(before, after);
  if (diff.size() > kMostDiffBytes) return std::nullopt;
  return Record<Skill>::build([&](Skill::Builder skill) {
    skill.setName(candidate_name(win));
    skill.setIntent(win.idea);
    set_scope(skill, search, win.child);
    skill.setStrategy(std::string{strategy_of(search, win.island).key});
    if (parent.profile && (*parent.profile)->getBottleneck() != Bottleneck::UNKNOWN)
      skill.setBottlenecks({(*parent.profile)->getBottleneck()});
    if (const std::string mark{mark_of(before, after)}; !mark.empty())
      skill.initUnless(1).set(0, mark);
    skill.setAnchor("Code like the lines that the change below removes.");
    skill.setEffect(fmt::format("It made its kernel {:.2f} times as fast.", gain));
    skill.setEvidence(fmt::format("A confirmed win for {}.", place_of(search)));
    skill.setMethod(
        std::string{trim(paragraph("Make the like of this change:") + fenced(diff, "diff"))});
  });
}

std::vector<Record<Skill>> from_wins(const Search& search) {
  std::map<std::string, Record<Skill>> found;
  const auto learned = [&](const std::string& name) -> std::optional<Record<Skill>> {
    if (found.contains(name)) return found.at(name);
    for (const Skill::Reader skill : search.library->getSkills()) {
      if (view(skill.getName()) == name && skill.getEvidence().size() > 0)
        return Record<Skill>{skill};
    }
    return std::nullopt;
  };
  for (std::size_t i = 0; i < search.conclusions.size(); ++i) {
    const Conclusion::Reader conclusion = *search.conclusions[i];
    const auto entry = search.attempts.find(str(conclusion.getAttempt()));
    if (entry == search.attempts.end() || !entry->second.won() || !search.stands(i)) continue;
    const Attempt& win = entry->second;
    const VariantId best = search.family_of(win.child).best;
    if (win.parents.size() != 1 || best == kNoVariant) continue;
    const double gain =
        search.members.at(win.parents[0]).latency_us() / search.members.at(best).latency_us();
    if (!(gain >= kLeastGainForSkill)) continue;
    if (const auto followed = learned(win.skill)) {
      found[win.skill] =
          also_verified(*followed, {fmt::format("{}, in {}", place_of(search), win.id)});
    } else if (const auto candidate =
                   win.skill.empty() ? candidate_from(search, win, gain) : std::nullopt) {
      const std::string name = str((*candidate)->getName());
      found[name] = learned(name).value_or(*candidate);
    }
  }
  const auto skills = found | std::views::values;
  return {skills.begin(), skills.end()};
}

}  // namespace

Record<Skill> lesson_of(const Search& search, const LearningProgress& progress, const Step& step) {
  return step.rederival->lesson.value().with([&](Skill::Builder skill) {
    skill.setName(step.name);
    set_scope(skill, search, step.richer);
    std::string evidence =
        fmt::format("Without it, an expert's kernel for {} took {:.2f} times as long.",
                    place_of(search), step.loss);
    for (const std::string& refusal : progress.refusals | std::views::take(kMostRefusals))
      evidence += " That kernel broke without this: " + refusal;
    skill.setEvidence(evidence);
    if (step.reproduced <= 1) return;
    skill.initVerified(1).set(
        0, fmt::format("{}: {:.2f} times as fast", place_of(search), step.reproduced));
    const auto earlier = std::find_if(&step + 1, std::to_address(progress.steps.end()),
                                      [](const Step& each) { return each.reproduced > 1; });
    if (earlier != std::to_address(progress.steps.end())) skill.initAfter(1).set(0, earlier->name);
  });
}

std::string candidate_name(const Attempt& win) {
  return skill_name_from(win.idea) + "-" + content_hash(win.id).substr(0, 4);
}

std::vector<Record<Skill>> harvest(const Search& search) {
  if (!search.learns()) {
    return search.plan->getSettings().getSkills().getHarvest() ? from_wins(search)
                                                               : std::vector<Record<Skill>>{};
  }
  const LearningProgress progress = learning_progress(search);
  std::vector<Record<Skill>> admitted;
  for (const Step& step : progress.steps | std::views::reverse) {
    if (step.reproduced > 1) admitted.push_back(lesson_of(search, progress, step));
  }
  return admitted;
}

}  // namespace cultivar
