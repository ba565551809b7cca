// The part of Planner that takes in results, faults and changes in the fleet.

#include "broker/brakes.h"
#include "broker/planner.h"
#include "broker/questions.h"
#include "population/revision.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A search moves to a fingerprint that has so many times the devices of its own.
constexpr unsigned kOutnumbering = 3;
/// Devices that have served it may only have been pre-empted, and get so many leases to come back.
constexpr double kLeasesOfPatience = 4;

/// Whether the search's models have, for any search.
bool have_answered(const Population& population, const Search& search) {
  return std::ranges::any_of(population.searches(), [&](const Search& each) {
    return !each.answers.empty() &&
           to_strings(each.plan->getModels()) == to_strings(search.plan->getModels());
  });
}

}  // namespace

std::optional<std::string> Planner::accept(Result::Reader result, bool leased, Instant now) {
  const std::string job = str(result.getJob());
  stir();
  // A worker may still hold results from a store that this broker has never seen.
  if (!job.starts_with(journal_.job_id(""))) return std::nullopt;
  switch (result.which()) {
    case Result::EVALUATION:
      return accept_evaluation(job, result.getEvaluation(), now);
    case Result::PROPOSED: {
      const std::string model = str(result.getProposed().getTranscript().getModel());
      const bool was_known = bills_past_cap(journal_.population(), model);
      record_answer(journal_, job, result.getProposed());
      setbacks_.note_done(job);
      for (const auto& [name, streak] : search_.streaks) {
        if (is_active() && streak.refusals >= kRefusalsTolerated)
          fail_without_models(why_given_up(name).value_or(""));
      }
      if (was_known || !bills_past_cap(journal_.population(), model)) break;
      return fmt::format(
          "warning: {} has billed more tokens than model.max_tokens allows, so the calls that are "
          "out may pass the dollar budget. Each further call reserves model.context_tokens",
          model);
    }
    case Result::DEFERRED:
      setbacks_.note_deferred(job, str(result.getDeferred()), now);
      break;
    case Result::FAULT:
      return leased ? suffer(job, result.getFault(), now) : std::nullopt;
  }
  leased_through_ = kNoVariant;
  return std::nullopt;
}

std::optional<std::string> Planner::accept_evaluation(const std::string& job,
                                                      Evaluation::Reader evaluation, Instant now) {
  if (!referee_.wants(job, evaluation)) {
    leased_through_ = kNoVariant;
    return std::nullopt;
  }
  const Member* champion = search_.champion();
  const bool is_opening = search_.seats.empty();
  if (!referee_.accept(job, evaluation)) {
    const auto misfit = Record<Fault>::build([&](Fault::Builder fault) {
      fault.setReason(
          fmt::format("a result from {} does not fit its search; check that worker's version",
                      evaluation.getWorker()));
    });
    return suffer(job, *misfit, now);
  }
  setbacks_.note_done(job);
  if (is_opening && evaluation.getSurvey().getWarnings().size() > 0) {
    const std::string prefix = fmt::format("warning: {}: ", search_.task->getName());
    return prefix + join(to_strings(evaluation.getSurvey().getWarnings()), "\n" + prefix);
  }

  // Most kernels fail quietly. The user hears of their own, and of a champion.
  for (const Measurement::Reader found : evaluation.getMeasurements()) {
    if (found.getVerdict() == Verdict::PASS || found.getVerdict() == Verdict::PENDING) continue;
    const Member& member = search_.members.at(found.getVariant());
    const bool is_start = member.variant->getOperator() == Operator::START;
    if (!is_start && &member != champion) continue;
    return fmt::format(
        "{}: {} failed ({}): {}", search_.task->getName(),
        is_start ? str(member.variant->getIdea()) : fmt::format("the champion, #{},", member.id()),
        name_of(found.getVerdict()), found.getReason());
  }
  return std::nullopt;
}

std::optional<std::string> Planner::suffer(const std::string& job, Fault::Reader fault,
                                           Instant now) {
  record_failed_try(journal_, job, fault.getMayBeBilled());
  leased_through_ = kNoVariant;
  if (!is_active() || search_.answers.contains(job)) return std::nullopt;
  const Setbacks::Setback& setback = setbacks_.note_fault(job, fault, search_.evaluations, now);
  const bool is_question = search_.open_questions.contains(job);
  // A model that has answered before is worth waiting for, however long its outage.
  const bool outage = is_question && have_answered(journal_.population(), search_);
  if (!fault.getPermanent() && (!setback.persists() || outage)) {
    return fmt::format("{}: {} (it will be tried again)", search_.task->getName(),
                       fault.getReason());
  }
  // Other jobs get through, or this one has failed on several workers.
  const bool is_to_blame = search_.evaluations > setback.evaluations_before ||
                           roster_.devices_for(search_).measuring > 1;
  if (!fault.getPermanent() && !is_question && is_to_blame)
    return quarantine(job,
                      fmt::format("it failed {} times: {}", setback.faults, fault.getReason()));
  if (!is_question) {
    stand(State::FAILED, str(fault.getReason()), fault.getBadInput());
    return std::nullopt;
  }
  setbacks_.retire_model_of(job, str(fault.getReason()));
  fail_without_models(str(fault.getReason()), fault.getBadInput());
  return std::nullopt;
}

std::optional<std::string> Planner::lose(const Roster::Loss& loss, unsigned most_deaths) {
  stir();
  leased_through_ = kNoVariant;
  if (!loss.worker_died || most_deaths == 0 || !is_active() ||
      setbacks_.note_death(loss.job).deaths < most_deaths) {
    return std::nullopt;
  }
  return quarantine(loss.job,
                    fmt::format("{} died while holding it", counted(most_deaths, "worker")));
}

std::optional<std::string> Planner::quarantine(const std::string& job, const std::string& reason) {
  const std::optional<Referee::Bout> bout = referee_.bout_named(job);
  const std::string name = str(search_.task->getName());
  setbacks_.note_done(job);
  if (search_.open_questions.contains(job)) {
    record_failed_try(journal_, job, true);
    abandon_question(journal_, job, reason);
    return fmt::format("{}: the request {} is given up, since {}", name, job, reason);
  }
  if (!bout) return std::nullopt;
  if (bout->purpose == Purpose::PROFILE) {
    referee_.forgo_profile(*bout);
    return fmt::format("{}: #{} goes without a profile, since {}", name, bout->contenders[0],
                       reason);
  }
  // Where the reference runs too, no one kernel is to blame, and the search cannot do without it.
  if (std::ranges::count(bout->contenders, kNoVariant) > 0 || search_.plan->getLearns()) {
    stand(State::FAILED, fmt::format("the job {} is quarantined, since {}; look at those workers, "
                                     "then `cultivar resume`",
                                     job, reason));
    return fmt::format("{}: {}", name, search_.standing->getReason());
  }
  journal_.record([&](Entry::Builder entry) {
    entry.initQuarantined().setVariant(bout->contenders[0]);
    entry.getQuarantined().setReason(reason);
  });
  return fmt::format("{}: #{} is quarantined, since {}", name, bout->contenders[0], reason);
}

std::optional<std::string> Planner::withdraw(Withdrawal::Reader withdrawal) {
  if (!is_affected(search_, withdrawal)) return std::nullopt;
  journal_.record([&](Entry::Builder entry) { entry.setWithdrawn(withdrawal); });
  leased_through_ = kNoVariant;
  if (search_.standing->getState() == State::FINISHED) set_going();
  stir();
  return fmt::format("{}: what {} measured is withdrawn, and will be measured again",
                     search_.task->getName(), withdrawal.getWorker());
}

std::optional<std::string> Planner::follow_fleet(Instant now) {
  if (!is_active() || search_.seats.empty()) return std::nullopt;
  const Roster::Group* larger = nullptr;
  const Roster::Group own = roster_.devices_for(search_);
  was_served_ |= own.measuring > 0;
  unsigned to_beat = kOutnumbering * (own.measuring + own.doubted);
  for (const auto& [name, group] : roster_.groups()) {
    if (group.measuring <= to_beat || !is_of_class(*group.device, search_)) continue;
    larger = &group;
    to_beat = group.measuring;
  }
  if (larger == nullptr) {
    outnumbered_since_.reset();
    return std::nullopt;
  }
  if (!outnumbered_since_) outnumbered_since_ = now;
  const Seconds patience = was_served_ ? kLeasesOfPatience * roster_.lease() : roster_.roll_call();
  if (now - *outnumbered_since_ < patience) return std::nullopt;

  journal_.record([&](Entry::Builder entry) { entry.setSeated(*larger->device); });
  outnumbered_since_.reset();
  leased_through_ = kNoVariant;
  unserved_ = {};
  stir();
  return fmt::format("{}: its workers now have {}, so its best kernels are judged again",
                     search_.task->getName(), larger->device->getFingerprint());
}

}  // namespace cultivar
