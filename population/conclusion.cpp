#include "population/conclusion.h"

#include "population/tries.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Kind = Conclusion::Kind;

/// A child this much slower than its parent is worth warning others about.
constexpr double kTrapSlowdown = 1.05;
constexpr std::size_t kFailureLength = 200;

std::pair<Kind, std::string> finding_of(const Search& search, const Attempt& attempt) {
  if (const auto failure = failure_of(search, attempt)) {
    // A slip of the pen says nothing about the idea. Staying wrong through every repair does.
    const bool ran = attempt.child != kNoVariant && !search.members.at(attempt.child).banned &&
                     !search.members.at(attempt.child).quarantined &&
                     search.members.at(attempt.child).verdict() != Verdict::COMPILE_ERROR;
    return {ran ? Kind::TRAP : Kind::NOTHING, one_line(*failure, kFailureLength)};
  }
  const Family& family = search.family_of(attempt.child);
  if (family.best == kNoVariant) return {Kind::NOTHING, "it has no time that still counts"};
  const double latency = search.members.at(family.best).latency_us();
  std::string result = format_latency(latency);
  Kind kind = Kind::NOTHING;
  if (!attempt.parents.empty() && search.members.at(attempt.parents[0]).passed()) {
    const double parent = search.members.at(attempt.parents[0]).latency_us();
    result += fmt::format(", {:.3f} times its parent's speed", parent / latency);
    if (latency > kTrapSlowdown * parent) kind = Kind::TRAP;
  }
  if (search.learns()) return {Kind::NOTHING, result};
  if (family.crowned) return {Kind::WIN, result + ", a confirmed new best"};
  return {kind, result + ", no new best"};
}

}  // namespace

std::optional<std::string> failure_of(const Search& search, const Attempt& attempt) {
  if (attempt.awaiting) return std::nullopt;
  if (attempt.child == kNoVariant) {
    return fmt::format("{}: {}", name_of(attempt.answer->getOutcome()),
                       attempt.answer->getReason());
  }
  const VariantState& child = search.members.at(attempt.child);
  if (child.banned) return "it was banned";
  const Family& family = search.family_of(child.id());
  if (family.best != kNoVariant) return std::nullopt;
  if (child.quarantined) return "it was quarantined, since workers died while they held it";
  if (child.verdict() == Verdict::PENDING || child.stale) return std::nullopt;
  return failure_text(search.members.at(family.culprit_for(child.id())));
}

std::string failure_text(const VariantState& failed) {
  return fmt::format("{}: {}", name_of(failed.verdict()), failed.measurement.getReason());
}

std::string result_of(const Search& search, const Attempt& attempt) {
  return finding_of(search, attempt).second;
}

Record<Conclusion> conclude(const Search& search, Attempt attempt) {
  credit_best_child(search, attempt);
  const auto finding = finding_of(search, attempt);
  return Record<Conclusion>::build([&](Conclusion::Builder conclusion) {
    conclusion.setAttempt(attempt.id);
    conclusion.setKind(finding.first);
    if (!attempt.idea.empty()) {
      conclusion.setSentence(fmt::format("{} [{}]", attempt.idea, finding.second));
    }
  });
}

}  // namespace cultivar
