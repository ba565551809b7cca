#include "results/evidence.h"

#include "population/assessment.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/assessment_text.h"
#include "results/table.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::uint64_t most_bytes_tested(Task::Reader task, Measurement::Reader audit) {
  std::uint64_t most = 0;
  for (const Workload::Reader base : task.getWorkloads()) {
    most = std::max(most, bytes_of(task, base));
    for (const DrawnShape::Reader drawn : audit.getDrawnShapes()) {
      std::vector<std::int64_t> values;
      for (const AxisRange::Reader range : task.getRanges())
        values.push_back(drawn.getAxes()[axis_of(task, range)]);
      const auto workload = workload_at(task, base, values);
      if (workload && to_vector((*workload)->getAxes()) == to_vector(drawn.getAxes()))
        most = std::max(most, bytes_of(task, **workload));
    }
  }
  return most;
}

/// The starting kernel that a variant descends from, or else the best one. Null if there is none.
const VariantState* start_behind(const Search& search, VariantId id) {
  const VariantState* member = &search.members.at(id);
  while (member->variant->getParents().size() > 0)
    member = &search.members.at(member->variant->getParents()[0]);
  return member->variant->getOperator() == Operator::START ? member : search.best_start();
}

std::string verification_text(Verification::Reader verification) {
  if (!verification.getPassed()) return fmt::format("failed: {}", verification.getReason());
  Samples theirs;
  Samples ours;
  for (const Verification::Time::Reader time : verification.getWorkloads()) {
    if (std::isnan(time.getOurLatencyUs())) continue;
    theirs.push_back(time.getLatencyUs());
    ours.push_back(time.getOurLatencyUs());
  }
  if (ours.empty()) return "passed";
  const double their_us = std::exp(mean(logarithms(theirs)));
  const double our_us = std::exp(mean(logarithms(ours)));
  return fmt::format("passed, at {} where we measure {} ({:.3f} times); it takes {}",
                     format_latency(their_us), format_latency(our_us), their_us / our_us,
                     verification.getMethod());
}

std::string submission_text(Submitted::Reader submitted) {
  std::string text = name_of(submitted.getState());
  if (submitted.getId().size() > 0) text += fmt::format(", as submission {}", submitted.getId());
  if (!std::isnan(submitted.getScore()))
    text += fmt::format(", scoring {:g}", submitted.getScore());
  if (submitted.getDetail().size() > 0) text += fmt::format(" ({})", submitted.getDetail());
  if (submitted.getHeldUntil().size() > 0)
    text += fmt::format("; the result is held until {}", submitted.getHeldUntil());
  if (submitted.getState() == Submitted::State::ACCEPTED && !submitted.getPublished())
    text += "; it is private, and --publish has it ranked";
  if (submitted.getEarlier()) text += "; it had been sent before, and was not sent again";
  const bool waits = submitted.getState() == Submitted::State::PENDING;
  return waits ? text + "; the same command asks again" : text;
}

}  // namespace

Winner winner_of(const Search& search, VariantId id, Archive& archive) {
  const VariantState& member = search.members.at(id);
  if (!member.passed() || !member.audited()) {
    throw InputError{
        "#{} {}, and only audited kernels are exported; name no variant to take the champion", id,
        member.passed() ? "has not been audited" : "has not passed, or is banned"};
  }
  Winner winner{.task = search.task,
                .kernel = search.kernel_of(id),
                .device = search.seats.at(member.seat),
                .survey = search.survey,
                .most_bytes = most_bytes_tested(*search.task, *member.audit)};
  if (const auto hash = search.plan->getOriginals(); hash.size() > 0)
    winner.originals = Record<Originals>::parse(archive.blob(str(hash)));
  if (const VariantState* start = start_behind(search, id)) {
    winner.start_name = str(start->variant->getIdea());
    winner.start = search.kernel_of(start->id());
  }
  return winner;
}

Record<Evidence> evidence_for(const Winner& winner, ShowReport::Reader shown,
                              const Artefact& artefact, Evaluation::Reader judged,
                              std::string_view rules) {
  return Record<Evidence>::build([&](Evidence::Builder evidence) {
    evidence.setTask(winner.task->getName());
    evidence.setVariant(shown.getVariant());
    evidence.setLineage(shown.getLineage());
    evidence.setDevice(shown.getDevice());
    evidence.setWorkloads(shown.getWorkloads());
    evidence.setRanges(winner.task->getRanges());
    evidence.setMostBytes(winner.most_bytes);
    evidence.setArtefact(*report_check(*winner.task, judged, rules));
    evidence.setAssessment(*assess_export(shown.getAssessment(), shown.getVariant().getLatencyUs(),
                                          evidence.asReader().getArtefact()));
    evidence.setVersions(fmt::format("Cultivar {}{}{}", version(), judged.hasPython() ? ", " : "",
                                     judged.getPython()));
    auto digests = evidence.initFiles(artefact.files.size());
    for (unsigned i = 0; const auto& [path, content] : artefact.files) {
      digests[i].setPath(path);
      digests[i++].setBlake2b(content_hash(content));
    }
  });
}

Record<Evidence> with_verification(const Record<Evidence>& evidence,
                                   Verification::Reader verification) {
  return evidence.with([&](Evidence::Builder changed) {
    changed.setVerification(verification);
    for (Verification::Time::Builder time : changed.getVerification().getWorkloads()) {
      for (const WorkloadReport::Reader own : evidence->getArtefact().getWorkloads()) {
        if (own.getId() == time.asReader().getId()) time.setOurLatencyUs(own.getLatencyUs());
      }
    }
  });
}

bool went_well(Evidence::Reader evidence) {
  return evidence.getExported() &&
         (!evidence.hasVerification() || evidence.getVerification().getPassed()) &&
         evidence.getSubmission().getState() != Submitted::State::REJECTED;
}

std::string plain_text(Evidence::Reader evidence) {
  if (!evidence.getExported())
    return printable(
        fmt::format("{}: not exported: {}\n", evidence.getTask(), evidence.getReason()));
  const CheckReport::Reader check = evidence.getArtefact();
  std::vector<Row> rows{
      {"judged", fmt::format("again as exported: {} on {}, audited, beside {} for the reference; "
                             "the search measured {}",
                             format_latency(check.getLatencyUs()), check.getDevice().getName(),
                             format_latency(check.getReferenceLatencyUs()),
                             format_latency(evidence.getVariant().getLatencyUs()))}};
  std::ranges::copy(assessment_rows(evidence.getAssessment()), std::back_inserter(rows));
  if (evidence.hasVerification())
    rows.push_back({"harness", verification_text(evidence.getVerification())});
  if (evidence.hasSubmission())
    rows.push_back({"leaderboard", submission_text(evidence.getSubmission())});
  const std::string table = baselines_table(evidence.getAssessment());
  return printable(fmt::format("{}: #{} is {}\n{}{}{}", evidence.getTask(),
                               evidence.getVariant().getId(), evidence.getPath(),
                               tabulate(std::move(rows), "  "),
                               table.empty() ? "" : "\nThe kernel alone, in its search:", table));
}

Record<HarnessReport> report_harness(Verification::Reader verification) {
  Samples times;
  for (const Verification::Time::Reader time : verification.getWorkloads())
    times.push_back(time.getLatencyUs());
  return Record<HarnessReport>::build([&](HarnessReport::Builder report) {
    report.setVerdict(verification.getPassed() ? Verdict::PASS : Verdict::WRONG);
    report.setReason(verification.getReason());
    if (verification.getPassed() && !times.empty())
      report.setLatencyUs(std::exp(mean(logarithms(times))));
    report.setWorkloads(verification.getWorkloads());
    report.setMethod(verification.getMethod());
  });
}

std::string plain_text(HarnessReport::Reader report) {
  if (report.getVerdict() != Verdict::PASS)
    return printable(fmt::format("its harness refuses it: {}\n", report.getReason()));
  std::vector<Row> rows;
  for (const Verification::Time::Reader time : report.getWorkloads())
    rows.push_back({str(time.getId()), format_latency(time.getLatencyUs())});
  return printable(fmt::format("its harness passes it, and takes {}\n{}", report.getMethod(),
                               tabulate(std::move(rows), "  ")));
}

}  // namespace cultivar
