#include "search/breeding/prompt_context.h"

#include <algorithm>

#include "mutators/operators/operator.h"
#include "mutators/skills/choice.h"
#include "population/conclusion.h"
#include "population/selection.h"
#include "population/strategies.h"
#include "protocol/fields.h"
#include "search/harvest.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Kind = Conclusion::Kind;

/// Every conclusion is stored. A prompt shows this many of each list, the latest.
constexpr std::size_t kSentencesShown = 12;
constexpr std::size_t kTriedShown = 40;

constexpr double kForEachWin = 1;
constexpr double kAgainstEachMiss = 0.5;
constexpr double kAgainstBeingPassedOver = 1.5;

template <typename Wanted>
std::vector<std::string> latest_sentences(const Search& search, std::size_t most,
                                          const Wanted& wanted) {
  std::vector<std::string> sentences;
  std::size_t notes = 0;
  for (std::size_t i = search.conclusions.size(); i-- > 0 && sentences.size() < most;) {
    const Conclusion::Reader each = *search.conclusions[i];
    if (!each.hasSentence() || !wanted(each) || !search.stands(i)) continue;
    // Agents' notes must leave room for what the judge has measured.
    if (!view(each.getSentence()).ends_with(kAgentsNote) || ++notes <= most / 2)
      sentences.push_back(str(each.getSentence()));
  }
  std::ranges::reverse(sentences);
  return sentences;
}

const Family* first_family(ProposeJob::Reader job, const Search& search) {
  return job.getParents().size() == 0 ? nullptr : &search.family_of(job.getParents()[0].getId());
}

/// Null for one that an earlier search drew.
const Attempt* attempt_of(const Search& search, Conclusion::Reader conclusion) {
  const auto attempt = search.attempts.find(str(conclusion.getAttempt()));
  return attempt == search.attempts.end() ? nullptr : &attempt->second;
}

void share_conclusions(ProposeJob::Builder job, const Search& search) {
  const auto traps = latest_sentences(search, kSentencesShown, [](Conclusion::Reader each) {
    return each.getKind() == Kind::TRAP;
  });
  fill(job.initTraps(traps.size()), traps);
  // A draft is meant to go elsewhere, so it learns of the wins only as things already tried.
  if (job.getOperator() == Operator::DRAFT) return;
  // A gain that another overtook may still be one that the champion lacks.
  const auto wins = latest_sentences(search, kSentencesShown, [&](Conclusion::Reader each) {
    const Attempt* attempt = attempt_of(search, each);
    return each.getKind() == Kind::WIN || (attempt != nullptr && has_gained(search, *attempt));
  });
  fill(job.initWins(wins.size()), wins);
}

void show_neighbours(ProposeJob::Builder job, const Search& search) {
  std::vector<std::string> sentences;
  for (const unsigned island : search.island_numbers()) {
    const VariantState* best = search.best_of_island(island);
    if (best == nullptr || island == job.getIsland() || sentences.size() == kSentencesShown)
      continue;
    const std::string strategy = strategy_of(search, island).sentence;
    sentences.push_back(fmt::format(
        "{}: {}. Its last step: {}", one_line(strategy.substr(0, strategy.find(':')), 80),
        format_latency(best->latency_us()),
        search.members.at(best->variant->getFamily()).variant->getIdea()));
  }
  fill(job.initNeighbours(sentences.size()), sentences);
}

Experience experience_with(const Family* family, const Search& search) {
  Experience experience;
  for (const auto& [id, attempt] : search.attempts) {
    for (const auto& [name, why] : attempt.offered) ++experience.offers[name];
    if (attempt.conclusion && !attempt.skill.empty())
      experience.bias[attempt.skill] += attempt.won() ? kForEachWin : -kAgainstEachMiss;
  }
  if (family == nullptr) return experience;
  for (const std::string& id : family->attempts) {
    const Attempt& attempt = search.attempts.at(id);
    experience.spent.insert(attempt.skill);
    for (const auto& [name, why] : attempt.offered) {
      experience.bias[name] -= kAgainstBeingPassedOver;
      // Until it is answered, it may turn out to follow any of them.
      if (search.open_questions.contains(id)) experience.spent.insert(name);
    }
  }
  for (const Attempt* step = search.attempt_behind(family->id()); step != nullptr;) {
    experience.spent.insert({step->skill, candidate_name(*step)});
    step = step->parents.empty() ? nullptr : search.attempt_behind(step->parents[0]);
  }
  return experience;
}

void advise(ProposeJob::Builder job, const Search& search, std::uint64_t seed) {
  Experience experience = search.settings().getMemory()
                              ? experience_with(first_family(job, search), search)
                              : Experience{};
  experience.strategy = strategy_of(search, job.getIsland()).key;
  experience.seed = seed;
  const auto advice = choose_skills(skills_of(search), *search.ruled_task, job, experience,
                                    search.plan->getSettings().getSkills().getOffered());
  fill(job.initAdvice(advice.size()), advice);
}

}  // namespace

std::vector<Record<Skill>> skills_of(const Search& search) {
  // Of two with one name the first counts, and the harvest is the newer.
  std::vector<Record<Skill>> library = harvest(search);
  // A stored library may hold other searches' code that nobody asked for.
  const SkillSettings::Reader settings = search.plan->getSettings().getSkills();
  const bool shares = settings.getLearned().size() + settings.getFolders().size() > 0;
  for (const Skill::Reader skill : search.library->getSkills()) {
    if (shares || skill.getEvidence().size() == 0) library.emplace_back(skill);
  }
  return library;
}

void list_tried(ProposeJob::Builder job, const Search& search) {
  const Family* family = first_family(job, search);
  std::vector<std::string> tried =
      latest_sentences(search, kTriedShown, [&](Conclusion::Reader each) {
        if (family != nullptr)
          return std::ranges::count(family->attempts, view(each.getAttempt())) > 0;
        const Attempt* attempt = attempt_of(search, each);
        const bool is_draft = attempt != nullptr && attempt->op == Operator::DRAFT;
        return each.getKind() == Kind::WIN || (is_draft && each.getKind() != Kind::TRAP);
      });
  for (const std::string& id : search.open_attempts) {
    const std::string& idea = search.attempts.at(id).idea;
    if (!idea.empty() && (family == nullptr || std::ranges::count(family->attempts, id) > 0))
      tried.push_back(idea + " [under way]");
  }
  fill(job.initTried(tried.size()), tried);
}

void add_prompt_context(ProposeJob::Builder job, const Search& search, std::uint64_t seed) {
  const Operator op = job.getOperator();
  if (search.settings().getMemory()) list_tried(job, search);
  if (search.settings().getConclusions()) share_conclusions(job, search);
  if (search.settings().getNeighbours() && op != Operator::DRAFT) show_neighbours(job, search);
  if (model_operator(op).takes_skills) advise(job, search, seed);
}

}  // namespace cultivar
