#include "population/tries.h"

#include <algorithm>

#include "protocol/fields.h"

namespace cultivar {

void on_tried(Search& search, Try::Reader tried) {
  OpenQuestion& question = search.open_questions.at(str(tried.getJob()));
  Attempt& attempt = search.attempts.at(question.attempt);
  const VariantState& member = search.members.at(tried.getVariant());
  if (tried.getProfile() && !member.has_stalls()) search.asked_profiles.insert(member.id());
  const auto known = std::ranges::find(attempt.tries, member.id(), &TriedKernel::variant);
  if (known != attempt.tries.end()) {
    known->wants_profile |= tried.getProfile();
    return;
  }
  const bool is_new = member.variant->getJob() == tried.getJob();
  attempt.tries.push_back({member.id(), is_new, tried.getProfile()});
  if (!is_new) return;
  search.families.at(member.id()).origin = attempt.id;
  if (!std::exchange(question.has_child, true)) ++search.questions_with_child;
}

std::vector<VariantId> children_of(const Attempt& attempt) {
  std::vector<VariantId> children;
  for (const TriedKernel& tried : attempt.tries) {
    if (tried.is_new) children.push_back(tried.variant);
  }
  if (attempt.child != kNoVariant && std::ranges::count(children, attempt.child) == 0)
    children.push_back(attempt.child);
  return children;
}

std::size_t tries_used(const Attempt& attempt) {
  return std::ranges::count(attempt.tries, true, &TriedKernel::is_new);
}

VariantId best_child(const Search& search, const Attempt& attempt) {
  const std::vector<VariantId> children = children_of(attempt);
  if (children.empty()) return kNoVariant;
  return std::ranges::max(children, {}, [&](VariantId id) {
    const Family& family = search.families.at(id);
    const bool passed = family.best != kNoVariant;
    return std::tuple{passed, passed && family.crowned,
                      passed ? -search.members.at(family.best).latency_us() : 0.0, id};
  });
}

void credit_best_child(const Search& search, Attempt& attempt) {
  if (tries_used(attempt) == 0) return;
  attempt.latest_child = attempt.child = best_child(search, attempt);
  if (attempt.is_session || attempt.idea.empty())
    attempt.idea = str(search.members.at(attempt.child).variant->getIdea());
}

}  // namespace cultivar
