#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kReasonLength = 300;

struct Check {
  enum Kind { caveat, passed, fact };

  Kind kind;
  std::string title;
  Markup detail;
};

using Checks = std::vector<Check>;

void check_correctness(Checks& checks, const Search& search, const VariantState& champion) {
  if (!champion.audited()) {
    checks.push_back({Check::caveat, "Not audited", "Its audit was taken back."});
  } else if (!search.plan->getSettings().getJudge().getSanitize()) {
    checks.push_back({Check::caveat, "Audited without sanitizers", "judge.sanitize is off."});
  } else {
    checks.push_back({Check::passed, "Audited", "Right on every timed call, and in the audit."});
  }
  const Verdict theirs = champion.audit->getBenchmarkVerdict();
  if (theirs == Verdict::PASS) {
    checks.push_back({Check::passed, "Its benchmark would pass it", {}});
  } else if (theirs == Verdict::PENDING) {
    checks.push_back({Check::fact, "No verdict by its benchmark’s rule yet", {}});
  } else {
    checks.push_back({Check::caveat, "Its benchmark would fail it",
                      markup("{}: {}", heading(name_of(theirs)),
                             one_line(view(champion.audit->getBenchmarkReason()), kReasonLength))});
  }
  for (const std::string& note : champion.notes())
    checks.push_back({Check::caveat, "The judge notes", note});
}

void check_speed(Checks& checks, const Subject& subject, const VariantState& champion) {
  const Search& search = subject.search;
  if (const Record<Evaluation>& title = search.titles.at(champion.id());
      title->getPurpose() == Purpose::DUEL) {
    const Measurement::Reader rival = title->getMeasurements()[1];
    checks.push_back(
        {Check::passed, "Won its duel",
         markup("Beat {} over {}, at 99.9% confidence.", variant_name(rival.getVariant()),
                amount(rival.getRoundsUs().size(), "round"))});
  }
  if (champion.evaluation != search.reference.evaluation) {
    checks.push_back({Check::caveat, "The speed-ups are provisional",
                      "It has not been timed beside its baselines, as it is when a search ends. "
                      "Drift is not in the intervals."});
  }
  const Assessment::Reader assessment = subject.summary->getChampion().getAssessment();
  if (assessment.hasBaseline() && assessment.getSpeedup().getLow() <= 1 &&
      !assessment.getWorthShipping()) {
    const bool is_slower = champion.latency_us() > assessment.getBaselineLatencyUs();
    checks.push_back({Check::caveat,
                      is_slower ? "Slower than " + str(assessment.getBaseline()) : "No clear gain",
                      markup("Its latest rounds do not show it to be faster than {}.",
                             assessment.getBaseline())});
  }
  if (champion.latency_us() < subject.summary->getBoundUs()) {
    checks.push_back({Check::caveat, "Faster than the bound",
                      "The bound is measured too, so a few percent is noise. Beyond that, the "
                      "kernel does less work than was counted, or uses other units."});
  }
}

Markup why_withdrawn(const VariantState& member) {
  if (member.banned) return "It was banned.";
  if (member.quarantined) return "It was quarantined.";
  if (member.verdict() <= Verdict::PASS) return "A worker that measured it was benched.";
  return markup("{}: {}", heading(name_of(member.verdict())),
                one_line(view(member.measurement.getReason()), kReasonLength));
}

void check_past(Checks& checks, const Search& search) {
  for (const VariantId id : std::set(search.champions.begin(), search.champions.end())) {
    if (!is_withdrawn(search, id)) continue;
    checks.push_back({Check::caveat, "A champion was withdrawn",
                      markup("{}. {}", variant_name(id), why_withdrawn(search.members.at(id)))});
  }
  for (const std::string& worker : search.benched) {
    checks.push_back(
        {Check::fact, "A worker was benched",
         markup("What {} measured after its last good canary does not count.", worker)});
  }
  if (search.seats.size() > 1) {
    checks.push_back({Check::fact, "The fingerprint changed",
                      "Only times that were taken under the present one count."});
  }
}

void check_task(Checks& checks, const Subject& subject) {
  const Survey::Reader survey = *subject.search.survey;
  for (const auto warning : survey.getWarnings())
    checks.push_back({Check::caveat, "The task has a weak spot", warning});
  if (survey.hasWorkloads() && survey.getWarnings().size() == 0)
    checks.push_back({Check::passed, "No weak spot found in the task", {}});

  if (const Measurement::Reader compiled = *subject.search.compiled;
      compiled.getVerdict() > Verdict::PASS) {
    checks.push_back({Check::fact, "torch.compile gives no baseline",
                      one_line(view(compiled.getReason()), kReasonLength)});
  }

  const Policy::Reader policy = subject.summary->getPolicy();
  const auto allowed = [](bool is_allowed) { return is_allowed ? "allowed" : "refused"; };
  checks.push_back(
      {Check::fact, "Policy",
       markup("Rules: {}. Lower precision {}, libraries {}, hard inputs {}.",
              subject.summary->getRules(), allowed(policy.getLowerPrecision()),
              allowed(policy.getLibraryCalls()), policy.getHardInputs() ? "tried" : "skipped")});
}

Checks checks_of(const Subject& subject) {
  Checks checks;
  if (const VariantState* champion = subject.search.champion()) {
    check_correctness(checks, subject.search, *champion);
    check_speed(checks, subject, *champion);
  }
  check_past(checks, subject.search);
  check_task(checks, subject);
  if (const Device::Reader device = subject.search.device(); device.hasName()) {
    const auto worker = subject.champion->getWorker();
    checks.push_back({Check::fact, "Measured with",
                      markup("{}; {}{}{}", device.getDeviceClass(), device.getFingerprint(),
                             worker.size() > 0 ? "; worker " : "", worker)});
  }
  std::ranges::stable_sort(checks, {}, &Check::kind);
  return checks;
}

}  // namespace

bool is_withdrawn(const Search& search, VariantId champion) {
  const VariantState& member = search.members.at(champion);
  // One that is only stale was beaten fairly, under an earlier fingerprint.
  return !search.titles.contains(champion) || member.withdrawn ||
         (!member.passed() && !member.stale) || member.banned;
}

std::size_t count_caveats(const Subject& subject) {
  return std::ranges::count(checks_of(subject), Check::caveat, &Check::kind);
}

Markup caveat_badge(std::size_t caveats) {
  return caveats == 0 ? markup(R"(<b class="badge passed">No caveats</b>)")
                      : markup(R"(<b class="badge caveat">{}</b>)", amount(caveats, "caveat"));
}

Markup trust(const Subject& subject) {
  constexpr std::array kClasses{"caveat", "passed", "fact"};
  Markup items;
  for (const Check& check : checks_of(subject)) {
    items += markup(R"(<li class="{}"><b>{}</b>{}</li>)", kClasses.at(check.kind), check.title,
                    aside(check.detail));
  }
  return markup(R"(<div class="trust"><header><h2>Evidence</h2>{}</header><ul>{}</ul></div>)",
                subject.summary->hasChampion() ? caveat_badge(count_caveats(subject)) : Markup{},
                items);
}

}  // namespace cultivar::html
