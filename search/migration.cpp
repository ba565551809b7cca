#include "search/migration.h"

#include <algorithm>

#include "protocol/fields.h"
#include "tasks/kernel/language.h"

namespace cultivar {

void Migration::take_conclusions(const Search& other) {
  for (std::size_t& next = taken_[other.id].conclusions; next < other.conclusions.size(); ++next) {
    const Conclusion::Reader theirs = *other.conclusions[next];
    const bool is_its_own = theirs.getAttempt().size() > 0;
    if (!is_its_own || theirs.getKind() == Conclusion::Kind::NOTHING || !theirs.hasSentence() ||
        !other.stands(next)) {
      continue;
    }
    const std::string sentence =
        fmt::format("{} (on {})", theirs.getSentence(), other.device_class);
    const auto is_same = [&](const auto& known) { return view(known->getSentence()) == sentence; };
    if (std::ranges::any_of(search_.conclusions, is_same)) continue;
    journal_.record([&](Entry::Builder entry) {
      entry.initConcluded().setKind(theirs.getKind());
      entry.getConcluded().setSentence(sentence);
    });
  }
}

void Migration::take_winner(const Search& other) {
  // A splice is left where it is: another device draws the lines between shapes elsewhere.
  const VariantState* winner = other.incumbent();
  if (winner == nullptr || other.target != search_.target ||
      std::exchange(taken_[other.id].winner, winner->id()) == winner->id()) {
    return;
  }
  const std::string identity = str(winner->variant->getIdentity());
  if (search_.twin_of(identity) != kNoVariant) return;

  const Record<Kernel> kernel = other.kernel_of(winner->id());
  const Setting setting = to_vector(winner->variant->getKnobs());
  for (const auto& [id, family] : search_.families) {
    if (search_.members.at(id).variant->getKnobs().size() != setting.size()) continue;
    const KnobSpace& space = family.space();
    if (!space.allows(setting) || with_source(*family.kernel, space.render(setting)) != kernel)
      continue;
    add_to_family(journal_, family, Operator::MIGRATE, setting, identity);
    return;
  }
  found_family(journal_, kernel, [&](Variant::Builder variant) {
    variant.setOperator(Operator::MIGRATE);
    variant.setIdea(fmt::format("#{}, the champion on {}", winner->id(), other.device_class));
  });
}

}  // namespace cultivar
