#include "search/brakes.h"

#include "support/lookup.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// One hard task must not cost the others their model, so a pool is this many times as patient.
constexpr unsigned kPoolsPatience = 2;
/// A bound is an estimate, so a search that has met it still makes this many attempts.
constexpr std::size_t kAttemptsAtBound = 5;
constexpr std::size_t kReasonLength = 300;

bool is_at_bound(const Search& search) {
  const double margin = search.settings().getBoundMargin();
  const VariantState* champion = search.champion();
  return margin > 0 && champion != nullptr &&
         champion->latency_us() <= (1 + margin) * search.survey->getBoundUs() &&
         search.concluded_attempts() >= search.last_win + kAttemptsAtBound;
}

}  // namespace

std::optional<std::string> reason_to_give_up(const Search& search, const std::string& model,
                                             const Streaks& in_pool) {
  const unsigned most = search.settings().getUselessReplies();
  const auto in_words = [&](const Streak& streak) {
    return fmt::format("{} gave {} useless replies in a row. The last was {}", model,
                       streak.useless, one_line(streak.last_failure, kReasonLength));
  };
  const Streak& own = at_or_default(search.streaks, model);
  if (own.refusals >= kRefusalsTolerated) {
    return fmt::format(
        "{} turned down {} requests in a row. The last was {}; if its context is too small, "
        "lower model.max_tokens",
        model, own.refusals, one_line(own.last_failure, kReasonLength));
  }
  if (most == 0) return std::nullopt;
  if (own.useless >= most) return in_words(own);
  const Streak& all = at_or_default(in_pool, model);
  if (all.has_helped || all.useless < kPoolsPatience * most) return std::nullopt;
  return in_words(all);
}

std::optional<std::string> reason_to_stop_asking(const Search& search) {
  if (search.learns()) return std::nullopt;
  if (is_at_bound(search))
    return "its champion is at the bound; set search.bound_margin=0 to go on";
  const unsigned most = search.settings().getFruitlessDrafts();
  if (most == 0 || search.fruitless_drafts < most) return std::nullopt;
  return fmt::format("{} have brought no gain; raise search.fruitless_drafts to go on",
                     counted(search.fruitless_drafts, "fresh draft"));
}

}  // namespace cultivar
