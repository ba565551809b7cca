#include "search/breeding/skill_learning.h"

#include <algorithm>

#include "protocol/fields.h"

namespace cultivar {
namespace {

/// A removal that costs less than this teaches nothing.
constexpr double kLeastLoss = 1.03;
/// Putting it back must recover this share of the loss, in logarithms.
constexpr double kLeastRecovery = 0.5;
constexpr unsigned kMissesTolerated = 2;

class Tutor {
 public:
  explicit Tutor(const Search& search) : search_{search} {}

  LearningProgress review() && {
    if (search_.best_start() == nullptr) return {};
    // Each stage has work of its own to ask for, whether or not the others are done.
    const bool descended = descend();
    bool rederived = true;
    for (std::size_t i = 0; i < progress_.steps.size(); ++i) rederived &= rederive(i);
    const VariantId plain = plain_draft();
    if (descended && rederived && plain != kNoVariant) climb(plain);
    return std::move(progress_);
  }

 private:
  [[nodiscard]] std::vector<const Attempt*> attempts_at(Operator op) const {
    std::vector<const Attempt*> found;
    for (const std::string& id : search_.attempt_order) {
      if (search_.attempts.at(id).op == op) found.push_back(&search_.attempts.at(id));
    }
    return found;
  }

  /// The working kernel that it ended with, new or not.
  [[nodiscard]] VariantId result_of(const Attempt& attempt) const {
    const VariantId made = attempt.child != kNoVariant ? attempt.child : attempt.answer->getTwin();
    return made == kNoVariant ? kNoVariant : search_.family_of(made).best;
  }

  /// The speed-up that one has proved over the other, or 1. Empty while that duel is owed.
  std::optional<double> proved(VariantId fast, VariantId slow) {
    if (const auto duel = search_.duels.find({fast, slow}); duel != search_.duels.end())
      return search_.members.at(fast).passed() ? duel->second : 1;
    if (fast == kNoVariant || fast == slow || !search_.members.at(fast).passed() ||
        !search_.members.at(slow).passed()) {
      return 1;
    }
    if (!progress_.duel) progress_.duel = {fast, slow};
    return std::nullopt;
  }

  /// Says whether it has reached the bottom.
  bool descend() {
    VariantId rung = search_.best_start()->id();
    unsigned misses = 0;
    for (const Attempt* attempt : attempts_at(Operator::SIMPLIFY)) {
      if (!attempt->conclusion) return false;
      if (attempt->answer->getOutcome() == Outcome::NO_CODE) return true;
      if (attempt->child == kNoVariant || result_of(*attempt) == kNoVariant) {
        if ((*attempt->conclusion)->getKind() == Conclusion::Kind::TRAP)
          progress_.refusals.push_back(str((*attempt->conclusion)->getSentence()));
        ++misses;
        continue;
      }
      misses = 0;
      progress_.steps.push_back({attempt, rung, result_of(*attempt)});
      rung = result_of(*attempt);
    }
    const std::size_t most = search_.plan->getSettings().getSkills().getSteps();
    if (misses >= kMissesTolerated || progress_.steps.size() >= most) return true;
    progress_.due.push_back({Operator::SIMPLIFY, rung});
    return false;
  }

  /// Says whether the step has had its try, or needs none.
  bool rederive(std::size_t position) {
    Step& step = progress_.steps[position];
    const std::optional<double> loss = proved(step.richer, step.simpler);
    if (!loss || *loss < kLeastLoss) return loss.has_value();
    step.loss = *loss;

    const std::vector<const Attempt*> tries = attempts_at(Operator::REDERIVE);
    const auto tried = std::ranges::find(tries, step.simpler,
                                         [](const Attempt* each) { return each->parents.at(0); });
    if (tried == tries.end()) progress_.due.push_back({Operator::REDERIVE, step.simpler, position});
    if (tried == tries.end() || !(*tried)->conclusion) return false;
    const std::optional<Record<Skill>>& lesson = (*tried)->lesson;
    if (!lesson) return true;

    const std::optional<double> gain = proved(result_of(**tried), step.simpler);
    if (gain >= std::pow(*loss, kLeastRecovery)) {
      step.rederival = *tried;
      step.name =
          fmt::format("{}-{:04x}", (*lesson)->getName(), (search_.salt + position) % 0x10000);
    }
    return gain.has_value();
  }

  VariantId plain_draft() {
    const std::vector<const Attempt*> drafts = attempts_at(Operator::DRAFT);
    if (!drafts.empty() && !drafts.back()->conclusion) return kNoVariant;
    const VariantId plain = drafts.empty() ? kNoVariant : result_of(*drafts.back());
    if (plain == kNoVariant && drafts.size() < kMissesTolerated)
      progress_.due.push_back({Operator::DRAFT});
    return plain;
  }

  void climb(VariantId rung) {
    const std::vector<const Attempt*> tries = attempts_at(Operator::REPRODUCE);
    for (std::size_t i = progress_.steps.size(); i-- > 0;) {
      Step& step = progress_.steps[i];
      if (step.rederival == nullptr) continue;
      const auto tried = std::ranges::find_if(
          tries, [&](const Attempt* each) { return each->offered.contains(step.name); });
      if (tried == tries.end()) return progress_.due.push_back({Operator::REPRODUCE, rung, i});
      if (!(*tried)->conclusion) return;
      const VariantId result = result_of(**tried);
      const std::optional<double> gain = proved(result, (*tried)->parents.at(0));
      if (!gain) return;
      step.reproduced = *gain;
      if (step.reproduced > 1) rung = result;
    }
  }

  const Search& search_;
  LearningProgress progress_;
};

}  // namespace

LearningProgress learning_progress(const Search& search) {
  return search.learns() ? Tutor{search}.review() : LearningProgress{};
}

}  // namespace cultivar
