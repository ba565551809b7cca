#include "broker/referee.h"

#include <algorithm>

#include "broker/breeder.h"
#include "broker/roster.h"
#include "protocol/fields.h"
#include "support/duel.h"

namespace cultivar {
namespace {

constexpr std::string_view kTitle = "title-";

/// A screen must show this much gain before the device spends a duel on it.
constexpr double kLeadForDuel = 0.005;
/// A family earns another lost duel with this many trials, which bounds what noise can cost.
constexpr unsigned kTrialsPerLostDuel = 12;

bool is_whole(Measurement::Reader measurement, Task::Reader task) {
  const auto is_latency = [](double value) { return value > 0 && std::isfinite(value); };
  std::vector<double> latencies = to_vector(measurement.getRoundsUs());
  latencies.push_back(measurement.getLatencyUs());
  for (const auto timing : measurement.getWorkloads()) latencies.push_back(timing.getLatencyUs());
  return measurement.getWorkloads().size() == task.getWorkloads().size() &&
         std::ranges::all_of(latencies, is_latency);
}

}  // namespace

std::optional<Referee::Bout> Referee::opening() const {
  if (search_.reference.passed()) return std::nullopt;
  return Bout{journal_.job_id("opening"), Purpose::BASELINE, {kNoVariant}};
}

Referee::Bout Referee::screen(VariantId id) const {
  return {journal_.job_id(fmt::format("screen-{}", id)), Purpose::SCREEN, {id}};
}

bool Referee::has_claim(const Family& family) const {
  if (family.best == kNoVariant) return false;
  const Member* champion = search_.champion();
  if (champion == nullptr) return true;
  const Member& best = search_.members.at(family.best);
  const bool beaten = best.beaten_by != kNoVariant && search_.members.at(best.beaten_by).passed();
  return !beaten && best.latency_us() < (1 - kLeadForDuel) * champion->latency_us() &&
         family.lost_duels <= family.judged / kTrialsPerLostDuel;
}

std::optional<Referee::Bout> Referee::title_bout(bool ending) {
  const Member* champion = search_.champion();
  // The first champion is the user's best kernel as it was written, which is then the baseline.
  const bool starts_pending = std::ranges::any_of(search_.unscreened, [&](VariantId id) {
    return search_.members.at(id).variant->getOperator() == Operator::START;
  });
  if (champion == nullptr && starts_pending) return std::nullopt;
  const Member* claimant = champion == nullptr ? search_.best_start() : nullptr;
  if (claimant == nullptr) {
    for (const auto& [id, family] : search_.families) {
      if (!has_claim(family) || !(ending || sweep_.is_tuned(family))) continue;
      const Member& best = search_.members.at(family.best);
      if (claimant == nullptr || best.latency_us() < claimant->latency_us()) claimant = &best;
    }
  }
  if (claimant == nullptr) return std::nullopt;

  Bout bout{
      journal_.job_id(fmt::format("{}{}-{}", kTitle, claimant->id(), search_.champions.size())),
      Purpose::BASELINE,
      {claimant->id()}};
  if (champion != nullptr) {
    bout.id += fmt::format("-{}", champion->id());
    bout.purpose = Purpose::DUEL;
    bout.contenders.push_back(champion->id());
  }
  return bout;
}

std::optional<Referee::Bout> Referee::closing() const {
  const Member* champion = search_.champion();
  if (champion == nullptr) return std::nullopt;
  const VariantId start = search_.baseline().id();
  Bout bout{journal_.job_id(
                fmt::format("closing-{}-{}-{}", champion->id(), start, search_.members.size())),
            Purpose::BASELINE,
            {champion->id(), kNoVariant}};
  if (search_.evaluated_jobs.contains(bout.id)) return std::nullopt;
  if (start != kNoVariant && start != champion->id()) bout.contenders.push_back(start);
  return bout;
}

bool Referee::is_title_bout(const std::string& job) const {
  return job.starts_with(journal_.job_id(kTitle));
}

Record<Job> Referee::write_job(const Bout& bout) {
  return Record<Job>::build([&](Job::Builder job) {
    job.setId(bout.id);
    job.setSearch(search_.id);
    job.setTask(search_.task_hash);
    EvaluateJob::Builder evaluate = job.initEvaluate();
    evaluate.setPurpose(bout.purpose);
    evaluate.setSettings(search_.plan->getSettings().getJudge());
    const std::vector<double> to_beat = champion_latencies(search_);
    fill(evaluate.initChampionUs(to_beat.size()), to_beat);
    auto contenders = evaluate.initContenders(bout.contenders.size());
    for (unsigned i = 0; i < contenders.size(); ++i) {
      const VariantId id = bout.contenders[i];
      contenders[i].setVariant(id);
      if (id != kNoVariant) contenders[i].setKernel(*genomes_.kernel_of(id));
    }
  });
}

bool Referee::is_sound(const std::string& job, Evaluation::Reader evaluation) const {
  const auto found = evaluation.getMeasurements();
  bool sound = suits(evaluation.getDevice(), search_) &&
               found.size() >= (evaluation.getPurpose() == Purpose::DUEL ? 2 : 1);
  for (const Measurement::Reader measurement : found) {
    const VariantId id = measurement.getVariant();
    // A reference that fails is a fault of the task's, never a verdict.
    const bool may_be_reference = evaluation.getPurpose() == Purpose::BASELINE &&
                                  !is_title_bout(job) && measurement.getVerdict() <= Verdict::PASS;
    const bool known = id == kNoVariant ? may_be_reference : search_.members.contains(id);
    sound &= known &&
             (measurement.getVerdict() != Verdict::PASS || is_whole(measurement, *search_.task));
  }
  return sound;
}

bool Referee::accept(const std::string& job, Evaluation::Reader evaluation) {
  if (!is_sound(job, evaluation)) return false;
  journal_.record([&](Entry::Builder entry) {
    auto evaluated = entry.initEvaluated();
    evaluated.setJob(job);
    evaluated.setEvaluation(evaluation);
  });
  if (is_title_bout(job)) promote_winner(evaluation);
  return true;
}

void Referee::promote_winner(Evaluation::Reader title_bout) {
  const auto found = title_bout.getMeasurements();
  const VariantId claimant = found[0].getVariant();
  const Member* champion = search_.champion();
  bool won = champion == nullptr;
  if (title_bout.getPurpose() == Purpose::DUEL) {
    // The judge applied the same rule, but only to know when to stop.
    won = champion != nullptr && found[1].getVariant() == champion->id() &&
          judge_duel(to_vector(found[0].getRoundsUs()), to_vector(found[1].getRoundsUs())) ==
              Duel::won;
  }
  if (won && search_.members.at(claimant).passed()) {
    journal_.record([&](Entry::Builder entry) { entry.setPromoted(claimant); });
  }
}

}  // namespace cultivar
