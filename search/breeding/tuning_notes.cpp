#include "search/breeding/tuning_notes.h"

#include <algorithm>
#include <span>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostTrialsRead = 256;
constexpr std::size_t kMostValuesShown = 8;
constexpr std::size_t kReasonLength = 300;

using Members = std::vector<const VariantState*>;

/// Empty unless two values passed.
std::string knob_note(const Members& trials, const Knob& knob, unsigned position, double best_us) {
  std::map<std::uint16_t, double> fastest;
  for (const VariantState* trial : trials) {
    if (!trial->passed()) continue;
    double& time =
        fastest.try_emplace(trial->variant->getKnobs()[position], INFINITY).first->second;
    time = std::min(time, trial->latency_us());
  }
  std::vector<std::pair<std::uint16_t, double>> ranked{fastest.begin(), fastest.end()};
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.second; });
  ranked.resize(std::min(ranked.size(), kMostValuesShown));
  std::vector<std::string> values;
  values.reserve(ranked.size());
  for (const auto& [value, time] : ranked)
    values.push_back(
        fmt::format("{} ({:+.1f}%)", knob.values.at(value), 100 * (time / best_us - 1)));
  return values.size() < 2 ? "" : fmt::format("{}: {}", knob.name, join(values, ", "));
}

std::string failure_note(const VariantState& trial, const VariantState& best,
                         const KnobSpace& space) {
  std::vector<std::string> changes;
  for (unsigned i = 0; const Knob& knob : space.knobs()) {
    const std::uint16_t value = trial.variant->getKnobs()[i];
    if (value != best.variant->getKnobs()[i++])
      changes.push_back(fmt::format("{}={}", knob.name, knob.values.at(value)));
  }
  return fmt::format("With {}, the verdict was {}: {}", join(changes, " "),
                     name_of(trial.verdict()),
                     one_line(view(trial.measurement.getReason()), kReasonLength));
}

}  // namespace

std::vector<std::string> tuning_notes(const Search& search, const Family& family) {
  if (family.best == kNoVariant) return {};
  const VariantState& best = search.members.at(family.best);
  Members trials{&best};
  const std::span all{family.members};
  for (const VariantId id : all.last(std::min(all.size(), kMostTrialsRead)))
    trials.push_back(&search.members.at(id));

  std::vector<std::string> notes;
  for (unsigned i = 0; const Knob& knob : family.space().knobs())
    notes.push_back(knob_note(trials, knob, i++, best.latency_us()));
  std::erase(notes, "");
  std::set<Verdict> told;
  for (const VariantState* trial : trials) {
    if (trial->verdict() > Verdict::PASS && told.insert(trial->verdict()).second)
      notes.push_back(failure_note(*trial, best, family.space()));
  }
  return notes;
}

}  // namespace cultivar
