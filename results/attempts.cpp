
#include "population/conclusion.h"
#include "population/strategies.h"
#include "protocol/fields.h"
#include "results/reports.h"

namespace cultivar {
namespace {

std::string last_news_of(const Search& search, const Attempt& attempt) {
  if (attempt.awaiting) return attempt.is_session ? "in its session" : "before its reply came";
  const bool is_judged = attempt.child == kNoVariant || !search.unscreened.contains(attempt.child);
  return is_judged ? "after " + result_of(search, attempt) : "before its kernel was judged";
}

}  // namespace

Record<Transcript> transcript_of(const Search& search, const std::string& job, Archive& archive) {
  return Record<Transcript>::parse(archive.blob(str(search.answers.at(job)->getTranscript())));
}

Record<AttemptReport> report_attempt(const Search& search, const Attempt& attempt,
                                     Archive* archive) {
  std::vector<Record<Transcript>> transcripts;
  for (const std::string& job : attempt.jobs) {
    if (archive != nullptr && search.answers.contains(job))
      transcripts.push_back(transcript_of(search, job, *archive));
  }
  return Record<AttemptReport>::build([&](AttemptReport::Builder report) {
    report.setNumber(attempt.number);
    report.setTask(search.task->getName());
    report.setOperator(attempt.credited());
    report.setIsland(attempt.island);
    report.setModel(attempt.model);
    fill(report.initParents(attempt.parents.size()), attempt.parents);
    report.setChild(attempt.latest_child);
    report.setSkill(attempt.skill);
    if (!attempt.skill.empty()) report.setWhy(attempt.offered.at(attempt.skill));
    report.setIdea(attempt.idea);
    if (attempt.conclusion) {
      report.setKind((*attempt.conclusion)->getKind());
      report.setResult(result_of(search, attempt));
    } else if (!search.is_active()) {
      report.setResult("cut off, " + last_news_of(search, attempt));
    }
    for (unsigned i = 0, count = report.initTries(attempt.tries.size()).size(); i < count; ++i)
      report.getTries().set(i, attempt.tries[i].variant);
    if (attempt.answer->getEndsSession()) report.setEnding(attempt.answer->getReason());
    report.setCalls(attempt.jobs.size());
    report.setUsd(attempt.usd);
    report.setStaleness(attempt.staleness);
    fill(report.initTranscripts(transcripts.size()), transcripts);
  });
}

Record<SteeringReport> report_steering(const Search& search) {
  std::vector<VariantId> banned;
  for (const auto& [id, family] : search.families) {
    if (search.members.at(id).banned) banned.push_back(id);
  }
  std::vector<Record<SteeringReport::Finding>> findings;
  for (std::size_t i = 0; i < search.conclusions.size(); ++i) {
    if (!search.conclusions[i]->hasSentence()) continue;
    findings.push_back(
        Record<SteeringReport::Finding>::build([&](SteeringReport::Finding::Builder finding) {
          finding.setNumber(i + 1);
          finding.setKind(search.conclusions[i]->getKind());
          finding.setSentence(search.conclusions[i]->getSentence());
          finding.setRetracted(!search.stands(i));
        }));
  }
  return Record<SteeringReport>::build([&](SteeringReport::Builder report) {
    report.setTask(search.task->getName());
    fill(report.initNotes(search.notes.size()), search.notes);
    report.setFocus(search.focus);
    fill(report.initBanned(banned.size()), banned);
    fill(report.initConclusions(findings.size()), findings);
    const std::vector<unsigned> numbers = search.island_numbers();
    for (unsigned i = 0;
         SteeringReport::Island::Builder island : report.initIslands(numbers.size())) {
      const unsigned number = numbers[i++];
      island.setNumber(number);
      island.setOpen(!search.island(number).closed);
      island.setStrategy(strategy_of(search, number).sentence);
      if (const VariantState* best = search.best_of_island(number)) {
        island.setBest(best->id());
        island.setLatencyUs(best->latency_us());
      }
    }
  });
}

}  // namespace cultivar
