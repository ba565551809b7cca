#include "search/breeding/islands.h"

#include <algorithm>

#include "population/conclusion.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "tasks/kernel/kernel_files.h"

namespace cultivar {
namespace {

/// Attempts that run side by side cannot build on each other, which costs a short search most. So
/// one more island is at work for each so many attempts that the search has made.
constexpr std::size_t kAttemptsPerPlace = 50;

/// Whether replies cost it nothing but time. Its clock stands still while `exchange` waits.
bool has_only_deadline(Plan::Reader plan) {
  const Budget::Reader budget = plan.getBudget();
  return budget.getSeconds() > 0 && budget.getUsd() == 0 && budget.getCandidates() == 0 &&
         std::ranges::none_of(to_strings(plan.getModels()), is_exchange);
}

}  // namespace

Islands::Islands(const Journal& journal, KnobSearch& knobs)
    : journal_{journal}, search_{journal.search()}, knobs_{knobs} {}

std::optional<unsigned> Islands::next() {
  return unprofiled() == nullptr ? vacant() : std::nullopt;
}

const Family* Islands::unprofiled() {
  if (!vacant() || is_draft_due()) return nullptr;
  for (const Family* parent : {parents().first, parents().partner}) {
    if (parent != nullptr && !search_.members.at(parent->best).profile) return parent;
  }
  return nullptr;
}

bool Islands::is_draft_due() {
  const Family* parent = parents().first;
  return parent == nullptr || (search_.is_on_plateau() && search_.focus == kNoVariant &&
                               !is_sheltered(search_, *parent));
}

std::optional<unsigned> Islands::vacant() {
  const auto is_tuned = [&](VariantId id) {
    return id == kNoVariant || knobs_.is_tuned(search_.family_of(id));
  };
  if (!search_.has_models() || search_.learns() || !is_tuned(search_.focus) ||
      !std::ranges::all_of(search_.starts, is_tuned) || !has_place()) {
    return std::nullopt;
  }
  const std::vector<unsigned> islands = search_.island_numbers();
  for (std::size_t turn = 0; turn < islands.size(); ++turn) {
    const unsigned island = islands[(search_.attempts.size() + turn) % islands.size()];
    if (has_place_on(island)) return island;
  }
  return std::nullopt;
}

bool Islands::has_place() {
  if (has_only_deadline(*search_.plan)) return true;
  std::size_t awaited = 0;
  std::size_t measured = 0;
  for (const std::string& id : search_.open_attempts) {
    const Attempt& attempt = search_.attempts.at(id);
    // The repair of a draft holds nothing up, which saves a round of `exchange`.
    if (attempt.awaiting && (attempt.repairs == 0 || !attempt.parents.empty())) ++awaited;
    if (!attempt.awaiting && !failure_of(search_, attempt)) ++measured;
  }
  // Replies that came together are all measured before any is built on.
  if (measured > 0 && measured >= awaited) return false;
  std::size_t places = search_.settings().getAttemptsPerIsland() *
                       (1 + (search_.attempts.size() / kAttemptsPerPlace));
  if (parents().first == nullptr) places = std::max(places, search_.island_numbers().size());
  return awaited + measured < places;
}

bool Islands::has_place_on(unsigned island) const {
  if (search_.island(island).closed) return false;
  unsigned in_flight = 0;
  for (const std::string& id : search_.open_attempts) {
    const Attempt& attempt = search_.attempts.at(id);
    if (attempt.island != island) continue;
    // Its child is being measured, and may be about to make the next parent stale.
    if (!attempt.awaiting) return false;
    ++in_flight;
  }
  return in_flight < search_.settings().getAttemptsPerIsland();
}

const Parents& Islands::parents(bool with_holes) {
  const std::array now{search_.attempts.size(), search_.conclusions.size(), search_.starts.size(),
                       search_.full_refreshes};
  std::optional<Choice>& choice = choices_[with_holes ? 1 : 0];
  if (!choice || choice->made_at != now)
    choice = {now, choose_parents(search_, stock(with_holes), journal_.seed())};
  return choice->parents;
}

Families Islands::stock(bool with_holes) {
  const Family* focus = search_.focus == kNoVariant ? nullptr : &search_.family_of(search_.focus);
  Families families;
  for (const auto& [id, family] : search_.families) {
    if (family.best == kNoVariant || search_.members.at(family.best).is_splice()) continue;
    // A draft sees the reference too, and is free to choose its language.
    const bool is_reference = view(search_.members.at(id).variant->getIdea()) == kReferenceStart;
    if (is_reference && focus != &family) continue;
    if (focus != nullptr && focus->best != kNoVariant && focus != &family) continue;
    if (knobs_.is_tuned(family) && !(with_holes && family.holes().empty()))
      families.push_back(&family);
  }
  return families;
}

}  // namespace cultivar
