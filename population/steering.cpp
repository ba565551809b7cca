#include "population/steering.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "population/measurements.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostSteeringBytes = 8000;

const VariantState& known_member(const Search& search, VariantId id) {
  if (search.members.contains(id)) return search.members.at(id);
  throw InputError{"{} has no variant {}; `cultivar variants` lists them", search.task->getName(),
                   id};
}

void check_island(const Search& search, unsigned number) {
  if (std::ranges::count(search.island_numbers(), number) > 0) return;
  throw InputError{"there is no island {}; `cultivar steer` lists them", number};
}

void check_text(std::string_view text) {
  if (text.size() <= kMostSteeringBytes) return;
  throw InputError{"that text would go into many prompts; keep it to {} bytes", kMostSteeringBytes};
}

/// A parent always has a lower id than its children, so one pass reaches every descendant.
void apply_bans(Search& search) {
  for (auto& [id, member] : search.members)
    member.banned = search.bans.contains(id) || has_banned_parent(search, *member.variant);
  for (auto& [id, family] : search.families) choose_best(search, family);
  if (search.focus != kNoVariant && search.members.at(search.focus).banned)
    search.focus = kNoVariant;
}

}  // namespace

bool has_banned_parent(const Search& search, Variant::Reader variant) {
  return std::ranges::any_of(to_vector(variant.getParents()),
                             [&](VariantId parent) { return search.members.at(parent).banned; });
}

void check_steer(const Search& search, Steer::Reader steer) {
  switch (steer.which()) {
    case Steer::NOTE:
      return check_text(view(steer.getNote()));
    case Steer::BAN:
      known_member(search, steer.getBan());
      return;
    case Steer::UNBAN:
      if (!known_member(search, steer.getUnban()).banned)
        throw InputError{"#{} is not banned; `cultivar steer` lists the bans", steer.getUnban()};
      if (search.bans.contains(search.family_of(steer.getUnban()).id())) return;
      throw InputError{"#{} is banned as a descendant; name its ancestor, one of {}",
                       steer.getUnban(), fmt::join(search.bans, ", ")};
    case Steer::FOCUS:
      if (steer.getFocus() == kNoVariant) return;
      if (known_member(search, steer.getFocus()).banned)
        throw InputError{"#{} is banned; name another", steer.getFocus()};
      if (const VariantState& member = known_member(search, steer.getFocus());
          member.passed() && !member.is_splice()) {
        return;
      }
      throw InputError{"#{} cannot be a parent; name one that has passed, and is no splice",
                       steer.getFocus()};
    case Steer::OPEN:
      if (trim(view(steer.getOpen())).empty())
        throw InputError{"an island needs a strategy; give it in a sentence"};
      return check_text(view(steer.getOpen()));
    case Steer::REOPEN:
      return check_island(search, steer.getReopen());
    case Steer::CLOSE:
      check_island(search, steer.getClose());
      for (const unsigned other : search.island_numbers()) {
        if (other != steer.getClose() && !search.island(other).closed) return;
      }
      throw InputError{"island {} is the last that is open; open another first", steer.getClose()};
    case Steer::RETRACT:
      if (steer.getRetract() >= 1 && steer.getRetract() <= search.conclusions.size()) return;
      throw InputError{"there is no conclusion {}; `cultivar steer` lists them",
                       steer.getRetract()};
  }
  throw InputError{"this broker cannot steer in that way; run the same version on both sides"};
}

void on_steered(Search& search, Steer::Reader steer) {
  ++search.steers;
  switch (steer.which()) {
    case Steer::NOTE:
      if (steer.getNote().size() == 0) return search.notes.clear();
      return search.notes.push_back(str(steer.getNote()));
    case Steer::BAN:
      search.bans.insert(search.family_of(steer.getBan()).id());
      return apply_bans(search);
    case Steer::UNBAN:
      search.bans.erase(search.family_of(steer.getUnban()).id());
      return apply_bans(search);
    case Steer::FOCUS:
      search.focus = steer.getFocus();
      return;
    case Steer::OPEN:
      search.islands[search.island_numbers().back() + 1].strategy = str(steer.getOpen());
      return;
    case Steer::REOPEN:
      search.islands[steer.getReopen()].closed = false;
      return;
    case Steer::CLOSE:
      search.islands[steer.getClose()].closed = true;
      return;
    case Steer::RETRACT:
      search.retracted.insert(steer.getRetract() - 1);
      return;
  }
}

}  // namespace cultivar
