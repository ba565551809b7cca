#include "search/evaluations.h"

#include <algorithm>

#include "search/device_class.h"
#include "support/duel.h"

namespace cultivar {
namespace {

bool is_whole(Measurement::Reader measurement, Task::Reader task) {
  const auto is_latency = [](double value) { return value > 0 && std::isfinite(value); };
  std::vector<double> latencies = to_vector(measurement.getRoundsUs());
  latencies.push_back(measurement.getLatencyUs());
  for (const auto timing : measurement.getWorkloads()) latencies.push_back(timing.getLatencyUs());
  return measurement.getWorkloads().size() == task.getWorkloads().size() &&
         std::ranges::all_of(latencies, is_latency);
}

/// Does nothing for a family's first member, or one whose family has no passing setting.
void describe_trial(const Search& search, const VariantState& member, const KnobSearch& knobs,
                    EvaluateJob::Builder job) {
  const Family& family = search.family_of(member.id());
  if (member.variant->getOperator() != Operator::KNOB || family.best == kNoVariant) return;
  job.setTrialOf(family.id());
  job.setMaySample(knobs.may_be_sampled(member));
  const std::vector<double> best_us = search.members.at(family.best).latencies_us();
  fill(job.initFamilyUs(best_us.size()), best_us);
}

}  // namespace

std::string evaluation_id(const Journal& journal, std::string what) {
  if (journal.search().era > 0) what += fmt::format("-again{}", journal.search().era);
  return journal.job_id(what);
}

DeviceWork screen_of(const Journal& journal, VariantId id) {
  return {evaluation_id(journal, fmt::format("screen-{}", id)), Purpose::SCREEN, {id}};
}

std::vector<double> latencies_to_beat(const Search& search) {
  return search.incumbent() == nullptr ? std::vector<double>{} : search.incumbent()->latencies_us();
}

Record<Job> evaluate_job(const Search& search, const DeviceWork& work, const KnobSearch& knobs) {
  return Record<Job>::build([&](Job::Builder job) {
    job.setId(work.id);
    job.setSearch(search.id);
    job.setTask(search.task_hash);
    EvaluateJob::Builder evaluate = job.initEvaluate();
    evaluate.setPurpose(work.purpose);
    evaluate.setScrutiny(work.scrutiny);
    evaluate.setWithCompiled(work.with_compiled);
    const VariantState& first =
        work.contenders[0] == kNoVariant ? search.reference : search.members.at(work.contenders[0]);
    if (work.purpose == Purpose::SCREEN) describe_trial(search, first, knobs, evaluate);
    evaluate.setWithStalls(work.with_stalls);
    evaluate.setEveryWorkload(first.is_splice());
    evaluate.setSettings(search.plan->getSettings().getJudge());
    const std::vector<double> to_beat =
        work.purpose == Purpose::PROFILE ? first.latencies_us() : latencies_to_beat(search);
    fill(evaluate.initChampionUs(to_beat.size()), to_beat);
    auto contenders = evaluate.initContenders(work.contenders.size());
    for (unsigned i = 0; i < contenders.size(); ++i) {
      const VariantId id = work.contenders[i];
      contenders[i].setVariant(id);
      if (id != kNoVariant) contenders[i].setKernel(*search.kernel_of(id));
    }
  });
}

bool is_wanted(const Journal& journal, const std::string& job, Evaluation::Reader evaluation) {
  const Search& search = journal.search();
  if (!suits(evaluation.getDevice(), search)) return false;
  const auto found = evaluation.getMeasurements();
  if (evaluation.getPurpose() != Purpose::SCREEN || found.size() != 1)
    return !search.evaluated_jobs.contains(job);
  const VariantId id = found[0].getVariant();
  if (!search.members.contains(id)) return true;  // It is then refused as unsound.
  const VariantState& member = search.members.at(id);
  const bool is_due = search.unscreened.contains(id) ||
                      (member.quarantined && member.verdict() == Verdict::PENDING);
  return is_due && job == screen_of(journal, id).id;
}

bool is_sound(const Search& search, Evaluation::Reader evaluation) {
  const auto found = evaluation.getMeasurements();
  bool sound = found.size() >= (evaluation.getPurpose() == Purpose::DUEL ? 2 : 1);
  if (evaluation.getPurpose() == Purpose::SCREEN)
    sound = found.size() == 1 && found[0].getVerdict() != Verdict::PENDING;
  for (const Measurement::Reader measurement : found) {
    const VariantId id = measurement.getVariant();
    // A reference that fails is a fault of the task's, never a verdict.
    const bool may_be_reference = evaluation.getPurpose() == Purpose::BASELINE &&
                                  measurement.getVerdict() <= Verdict::PASS &&
                                  !measurement.hasProfile();
    const bool known = id == kNoVariant ? may_be_reference : search.members.contains(id);
    sound &=
        known && (measurement.getVerdict() != Verdict::PASS || is_whole(measurement, *search.task));
  }
  return sound;
}

bool has_won_duel(Evaluation::Reader duel) {
  const auto found = duel.getMeasurements();
  return judge_duel(to_vector(found[0].getRoundsUs()), to_vector(found[1].getRoundsUs())) ==
         Duel::won;
}

void record_evaluation(Journal& journal, const std::string& job, Evaluation::Reader evaluation) {
  if (journal.search().seats.empty())
    journal.record([&](Entry::Builder entry) { entry.setSeated(evaluation.getDevice()); });
  journal.record([&](Entry::Builder entry) {
    auto evaluated = entry.initEvaluated();
    evaluated.setJob(job);
    evaluated.setEvaluation(evaluation);
    evaluated.getEvaluation().disownDevice();
    evaluated.getEvaluation().disownStages();
    if (evaluation.getPurpose() == Purpose::DUEL)
      evaluated.setDuel(has_won_duel(evaluation) ? DuelOutcome::WON : DuelOutcome::LOST);
  });
}

}  // namespace cultivar
