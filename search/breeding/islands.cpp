#include "search/breeding/islands.h"

#include <algorithm>

namespace cultivar {
namespace {

bool may_breed(const Search& search, const Family& family) {
  return family.best != kNoVariant && !search.members.at(family.best).is_splice();
}

}  // namespace

Islands::Islands(const Search& search, KnobSearch& knobs)
    : search_{search}, knobs_{knobs}, unprofiled_{search_, [this](const Family& family) {
                                                    return may_breed(search_, family) &&
                                                           !search_.members.at(family.best).profile;
                                                  }} {}

const Family* Islands::unprofiled() {
  if (!search_.has_models() || search_.learns()) return nullptr;
  for (const auto& [id, family] : unprofiled_.families()) {
    const auto waits_for_it = [&, family = family](unsigned island) {
      return is_stock(*family, island) && has_free_place(island);
    };
    if (knobs_.is_tuned(*family) && std::ranges::any_of(search_.island_numbers(), waits_for_it))
      return family;
  }
  return nullptr;
}

bool Islands::is_ready(unsigned island) {
  const bool focus_is_untuned =
      search_.focus != kNoVariant && !knobs_.is_tuned(search_.family_of(search_.focus));
  if (focus_is_untuned || !has_free_place(island)) return false;
  for (const auto& [id, family] : unprofiled_.families()) {
    if (is_stock(*family, island) && knobs_.is_tuned(*family)) return false;
  }
  return true;
}

bool Islands::has_free_place(unsigned island) const {
  if (search_.island(island).closed) return false;
  unsigned in_flight = 0;
  for (const std::string& id : search_.open_attempts) {
    const Attempt& attempt = search_.attempts.at(id);
    if (attempt.island != island) continue;
    // Its child is being measured, and may be about to make the island's parents stale.
    if (!attempt.awaiting) return false;
    ++in_flight;
  }
  return in_flight < search_.settings().getAttemptsPerIsland();
}

bool Islands::is_stock(const Family& family, unsigned number) const {
  if (search_.focus != kNoVariant && search_.family_of(search_.focus).best != kNoVariant)
    return &family == &search_.family_of(search_.focus);
  if (family.island != number && family.island != 0) return false;
  const Island island = search_.island(number);
  return island.shelter == 0 || (family.island == number && family.id() >= island.newcomer);
}

Families Islands::stock_of(unsigned number, bool with_holes) {
  Families stock = tuned_families();
  std::erase_if(stock, [&](const Family* family) {
    return !is_stock(*family, number) || (with_holes && family->holes().empty());
  });
  return stock;
}

Families Islands::tuned_families() {
  Families tuned;
  for (const auto& [id, family] : search_.families) {
    if (may_breed(search_, family) && knobs_.is_tuned(family)) tuned.push_back(&family);
  }
  return tuned;
}

}  // namespace cultivar
