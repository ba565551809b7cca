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
constexpr unsigned kTrialsPerLostDuel = 48;
/// Once its time is up, a search holds this many more duels, besides a splice's.
constexpr unsigned kMostLateDuels = 2;
constexpr double kFarBehind = 1.25;

bool is_whole(Measurement::Reader measurement, Task::Reader task) {
  const auto is_latency = [](double value) { return value > 0 && std::isfinite(value); };
  std::vector<double> latencies = to_vector(measurement.getRoundsUs());
  latencies.push_back(measurement.getLatencyUs());
  for (const auto timing : measurement.getWorkloads()) latencies.push_back(timing.getLatencyUs());
  return measurement.getWorkloads().size() == task.getWorkloads().size() &&
         std::ranges::all_of(latencies, is_latency);
}

}  // namespace

Referee::Referee(Journal& journal, Genomes& genomes, Sweep& sweep)
    : journal_{journal},
      search_{journal.search()},
      genomes_{genomes},
      sweep_{sweep},
      claims_{search_, [this](const Family& family) { return has_claim(family); }} {}

std::string Referee::id_for(std::string what) const {
  if (search_.era > 0) what += fmt::format("-again{}", search_.era);
  return journal_.job_id(what);
}

std::optional<Referee::Bout> Referee::opening() const {
  if (search_.reference.passed()) return std::nullopt;
  return Bout{id_for("opening"), Purpose::BASELINE, {kNoVariant}};
}

Referee::Bout Referee::screen(VariantId id) const {
  return {id_for(fmt::format("screen-{}", id)), Purpose::SCREEN, {id}};
}

Referee::Bout Referee::profile(const Family& family) const {
  return {id_for(fmt::format("profile-{}", family.best)), Purpose::PROFILE, {family.best}};
}

std::optional<Referee::Bout> Referee::exam() const {
  const auto duel = syllabus_of(search_).duel;
  if (!duel) return std::nullopt;
  return Bout{id_for(fmt::format("exam-{}-{}", duel->first, duel->second)),
              Purpose::DUEL,
              {duel->first, duel->second},
              Scrutiny::AUDIT};
}

const Member* Referee::rival_of(const Member& claimant) const {
  return claimant.is_splice() ? search_.champion() : search_.incumbent();
}

bool Referee::has_claim(const Family& family) const {
  if (family.best == kNoVariant || search_.plan->getLearns()) return false;
  const Member& best = search_.members.at(family.best);
  const Member* champion = rival_of(best);
  if (champion == nullptr) return true;
  if (search_.late_duels >= kMostLateDuels && !best.is_splice()) return false;
  const bool beaten = best.beaten_by != kNoVariant && search_.members.at(best.beaten_by).passed();
  return !beaten && best.latency_us() < (1 - kLeadForDuel) * champion->latency_us() &&
         family.lost_duels <= family.judged / kTrialsPerLostDuel;
}

std::optional<Referee::Bout> Referee::title_bout(bool ending) {
  const bool is_vacant = search_.incumbent() == nullptr;
  // The first champion is the user's best kernel as it was written, which is then the baseline.
  const auto is_pending = [&](VariantId id) { return search_.unscreened.contains(id); };
  if ((is_vacant && std::ranges::any_of(search_.starts, is_pending)) || search_.is_revising())
    return std::nullopt;
  const Member* claimant = is_vacant ? search_.best_start() : nullptr;
  if (claimant == nullptr) {
    for (const auto& [id, family] : claims_.families()) {
      if (!ending && !sweep_.is_tuned(*family)) continue;
      const Member& best = search_.members.at(family->best);
      if (claimant == nullptr || best.latency_us() < claimant->latency_us()) claimant = &best;
    }
  }
  if (claimant == nullptr) return std::nullopt;

  const Family& family = search_.family_of(claimant->id());
  Bout bout{id_for(fmt::format("{}{}-{}", kTitle, claimant->id(), search_.champions.size())),
            Purpose::BASELINE,
            {claimant->id()},
            family.crowned && !family.failed_audit ? Scrutiny::AUDIT : Scrutiny::FULL};
  if (const Member* champion = rival_of(*claimant)) {
    bout.id += fmt::format("-{}", champion->id());
    bout.purpose = Purpose::DUEL;
    bout.contenders.push_back(champion->id());
  }
  return bout;
}

/// A starting kernel that is far behind the best one on every workload need not be timed again.
bool Referee::is_baseline(const Member& start) const {
  if (!start.passed()) return false;
  const std::vector<double> own = start.latencies_us();
  const std::vector<double> best = search_.baseline().latencies_us();
  return !std::ranges::equal(own, best, [](double a, double b) { return a > kFarBehind * b; });
}

std::optional<Referee::Bout> Referee::closing() const {
  const Member* champion = search_.champion();
  if (champion == nullptr || search_.plan->getLearns()) return std::nullopt;
  const VariantId start = search_.baseline().id();
  Bout bout{id_for(fmt::format("closing-{}-{}-{}", champion->id(), start, search_.members.size())),
            Purpose::BASELINE,
            {champion->id(), kNoVariant},
            Scrutiny::FULL};
  if (search_.evaluated_jobs.contains(bout.id)) return std::nullopt;
  for (const VariantId id : search_.starts) {
    if (id != champion->id() && is_baseline(search_.members.at(id))) bout.contenders.push_back(id);
  }
  return bout;
}

std::optional<Referee::Bout> Referee::bout_named(const std::string& job) {
  std::vector<std::optional<Bout>> wanted{opening(), exam(), title_bout(false), title_bout(true),
                                          closing()};
  for (const VariantId id : search_.unscreened) wanted.emplace_back(screen(id));
  for (const auto& [id, family] : search_.families) wanted.emplace_back(profile(family));
  const auto found =
      std::ranges::find_if(wanted, [&](const auto& bout) { return bout && bout->id == job; });
  return found == wanted.end() ? std::nullopt : *found;
}

std::string Referee::title_prefix() const { return journal_.job_id(kTitle); }

bool Referee::is_title_bout(const std::string& job) const {
  return job.starts_with(title_prefix());
}

Record<Job> Referee::write_job(const Bout& bout) {
  return Record<Job>::build([&](Job::Builder job) {
    job.setId(bout.id);
    job.setSearch(search_.id);
    job.setTask(search_.task_hash);
    EvaluateJob::Builder evaluate = job.initEvaluate();
    evaluate.setPurpose(bout.purpose);
    evaluate.setScrutiny(bout.scrutiny);
    evaluate.setWithCompiled(bout.contenders.size() > 1 && bout.contenders[1] == kNoVariant);
    const Member& first = bout.contenders[0] == kNoVariant ? search_.reference
                                                           : search_.members.at(bout.contenders[0]);
    evaluate.setMaySample(bout.purpose == Purpose::SCREEN && sweep_.may_be_sampled(first));
    evaluate.setEveryWorkload(first.is_splice());
    evaluate.setSettings(search_.plan->getSettings().getJudge());
    const std::vector<double> to_beat =
        bout.purpose == Purpose::PROFILE ? first.latencies_us() : latencies_to_beat(search_);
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
  bool sound = found.size() >= (evaluation.getPurpose() == Purpose::DUEL ? 2 : 1);
  if (evaluation.getPurpose() == Purpose::SCREEN)
    sound = found.size() == 1 && found[0].getVerdict() != Verdict::PENDING;
  if (is_title_bout(job) && sound && evaluation.getPurpose() == Purpose::BASELINE) {
    // A worker that does not audit would be asked for the same title for ever.
    sound = found[0].getVerdict() != Verdict::PASS || found[0].getAudited();
  }
  for (const Measurement::Reader measurement : found) {
    const VariantId id = measurement.getVariant();
    // A reference that fails is a fault of the task's, never a verdict.
    const bool may_be_reference =
        evaluation.getPurpose() == Purpose::BASELINE && !is_title_bout(job) &&
        measurement.getVerdict() <= Verdict::PASS && !measurement.hasProfile();
    const bool known = id == kNoVariant ? may_be_reference : search_.members.contains(id);
    sound &= known &&
             (measurement.getVerdict() != Verdict::PASS || is_whole(measurement, *search_.task));
  }
  return sound;
}

bool Referee::wants(const std::string& job, Evaluation::Reader evaluation) const {
  if (!suits(evaluation.getDevice(), search_)) return false;
  const auto found = evaluation.getMeasurements();
  if (evaluation.getPurpose() != Purpose::SCREEN || found.size() != 1)
    return !search_.evaluated_jobs.contains(job);
  const VariantId id = found[0].getVariant();
  if (!search_.members.contains(id)) return true;  // It is then refused as unsound.
  const Member& member = search_.members.at(id);
  const bool is_due = search_.unscreened.contains(id) ||
                      (member.quarantined && member.verdict() == Verdict::PENDING);
  return is_due && job == screen(id).id;
}

bool Referee::accept(const std::string& job, Evaluation::Reader evaluation) {
  if (!is_sound(job, evaluation)) return false;
  if (search_.seats.empty())
    journal_.record([&](Entry::Builder entry) { entry.setSeated(evaluation.getDevice()); });
  journal_.record([&](Entry::Builder entry) {
    auto evaluated = entry.initEvaluated();
    evaluated.setJob(job);
    evaluated.setEvaluation(evaluation);
    evaluated.getEvaluation().disownDevice();
  });
  if (is_title_bout(job)) promote_winner(evaluation);
  return true;
}

void Referee::forgo_profile(const Bout& bout) {
  journal_.record([&](Entry::Builder entry) {
    entry.initEvaluated().setJob(bout.id);
    Evaluation::Builder evaluation = entry.getEvaluated().initEvaluation();
    evaluation.setPurpose(Purpose::PROFILE);
    evaluation.initMeasurements(1)[0].setVariant(bout.contenders[0]);
  });
}

void Referee::promote_winner(Evaluation::Reader title_bout) {
  const auto found = title_bout.getMeasurements();
  const VariantId claimant = found[0].getVariant();
  const Member* champion = rival_of(search_.members.at(claimant));
  bool won = champion == nullptr;
  if (title_bout.getPurpose() == Purpose::DUEL) {
    // The judge applied the same rule, but only to know when to stop.
    won = champion != nullptr && found[1].getVariant() == champion->id() &&
          judge_duel(to_vector(found[0].getRoundsUs()), to_vector(found[1].getRoundsUs())) ==
              Duel::won;
  }
  if (won && found[0].getAudited() && search_.members.at(claimant).passed()) {
    journal_.record([&](Entry::Builder entry) { entry.setPromoted(claimant); });
  }
}

}  // namespace cultivar
