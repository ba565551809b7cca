#include "search/scheduler.h"

#include <algorithm>

#include "population/conclusion.h"
#include "population/tries.h"
#include "protocol/model_facts.h"
#include "search/breeding/model_calls.h"
#include "search/sessions/session_jobs.h"
#include "search/sessions/tries.h"
#include "search/state_reasons.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Whether the search's models have, for any search.
bool have_answered(const Population& population, const Search& search) {
  return std::ranges::any_of(population.searches(), [&](const Search& each) {
    return !each.answers.empty() &&
           to_strings(each.plan->getModels()) == to_strings(search.plan->getModels());
  });
}

bool is_free(const SearchContext& context, const std::string& job, const WorkerSlot& slot) {
  if (job.empty()) return true;
  const Retries::Retry& retry = context.retries.of(job);
  return !context.fleet.is_leased(job) && slot.now >= retry.retry_at &&
         (slot.takes_suspects || retry.deaths == 0);
}

bool can_ask_models(SearchContext& context, const WorkerSlot& slot) {
  context.placement.since_first_offer(slot.now);
  if (!context.models.waits_for_ailing_model()) context.retries.end_rests(slot.now);
  return !context.models.to_ask_of(*slot.models).empty();
}

DeviceWork::Start start_of(const Work& work) {
  const auto* on_device = std::get_if<DeviceWork>(&work);
  return on_device != nullptr ? on_device->start : DeviceWork::Start::at_once;
}

const std::string& id_of(const Work& work) {
  return std::visit([](const auto& each) -> const std::string& { return each.id; }, work);
}

bool may_start(const SearchContext& context, const Work& work, bool is_alone,
               const WorkerSlot& slot) {
  using enum DeviceWork::Start;
  const DeviceWork::Start start = start_of(work);
  return start != not_yet && (start != after_all || is_alone) &&
         is_free(context, id_of(work), slot);
}

/// Before a search's first title, all its work is urgent, since that title waits for its trials.
bool takes_only_urgent_work(const Search& search, const WorkerSlot& slot) {
  return slot.is_for_urgent_work && (!search.reference.passed() || search.incumbent() != nullptr);
}

void abandon_unanswerable(SearchContext& context) {
  const Search& search = context.search;
  if (search.open_questions.empty() || !search.has_models() || !all_only_infill(search)) return;
  for (const auto& [job, question] : std::map{search.open_questions}) {
    if (question.request->getOperator() == Operator::INFILL || context.fleet.is_leased(job))
      continue;
    record_failed_try(context.journal, job, bills_each_try(view(question.request->getModel())));
    abandon_question(context.journal, job, "no model that can answer it is left");
  }
}

/// Ends the attempts that have run their course, and those that no planned model can answer.
void conclude_attempts(SearchContext& context) {
  abandon_unanswerable(context);
  const Search& search = context.search;
  // A copy, since concluding an attempt takes it out of the set.
  for (const std::string& id : std::set<std::string>{search.open_attempts}) {
    const Attempt& attempt = search.attempts.at(id);
    if (attempt.awaiting || needs_repair(search, attempt)) continue;
    const auto is_undecided = [&](VariantId child) {
      const Family& family = search.family_of(child);
      return !context.knobs.is_tuned(family) || (has_claim(search, family) && !family.crowned);
    };
    if (std::ranges::any_of(children_of(attempt), is_undecided)) continue;
    context.journal.record(
        [&](Entry::Builder entry) { entry.setConcluded(*conclude(search, attempt)); });
  }
}

/// Null for a job of another store's, whose result a worker may still hold.
WorkSource* owner_of(std::string_view job, const WorkSources& sources, const Journal& journal) {
  const std::string prefix = journal.job_id("");
  if (!job.starts_with(prefix)) return nullptr;
  const auto owner = std::ranges::find_if(
      sources, [&](const auto& source) { return source->owns(job.substr(prefix.size())); });
  return owner == sources.end() ? nullptr : owner->get();
}

}  // namespace

Scheduler::Version Scheduler::version() const {
  return {context_.journal.version(), context_.fleet.version(search_.id), context_.budget.version(),
          context_.retries.version()};
}

bool Scheduler::waits_its_turn() const {
  return search_.standing->getState() == State::RUNNING && needs_device_ &&
         context_.placement.is_served() && !context_.fleet.leases_any(context_.journal.job_id(""));
}

bool Scheduler::is_any_due(Phase phase, Sources which) {
  return std::ranges::any_of(sources_, [&](const auto& source) {
    return (which == Sources::all || source->needs_device()) &&
           source->due(phase, [](const Work&) { return true; });
  });
}

std::optional<std::string> Scheduler::reason_to_close() {
  if (auto spent = context_.budget.spent()) return spent;
  return is_any_due(Phase::searching, Sources::all) ? std::nullopt : why_nothing_is_left(context_);
}

std::optional<std::string> Scheduler::review(const std::vector<const Search*>& same_task) {
  SearchBudget& limits = context_.budget;
  limits.check_deadline();
  for (const Search* other : same_task) {
    if (other == &search_ || !search_.settings().getMigration() || limits.spent()) continue;
    if (!other->settings().getMigration()) continue;
    migration_.take_conclusions(*other);
    if (context_.has_room()) migration_.take_winner(*other);
  }
  conclude_attempts(context_);
  set_state();
  reviewed_ = version();
  return context_.models.news();
}

void Scheduler::set_state() {
  Journal& journal = context_.journal;
  const SearchBudget& limits = context_.budget;
  if (limits.is_closing() && context_.placement.is_unreached() &&
      search_.plan->getPool().size() > 0)
    return journal.set_state(State::STOPPED, "the time ran out before it was reached");

  const auto closing = reason_to_close();
  needs_device_ = is_any_due(closing ? Phase::closing : Phase::searching, Sources::of_devices);
  if (needs_device_ && limits.is_overdue() && search_.champion() == nullptr)
    return journal.set_state(State::STOPPED,
                             "the time ran out before it had a champion; raise --time");
  if (closing && ((!needs_device_ && !awaits_sessions(context_)) || limits.is_overdue()))
    return journal.set_state(State::FINISHED, *closing);
  const std::string lack = needs_device_ ? context_.placement.lack_of_device() : "";
  if (closing || !lack.empty()) return journal.set_state(State::RUNNING, lack);

  const auto has_new_question = [this] {
    return std::ranges::any_of(sources_, [](const auto& source) {
      return !source->needs_device() && source->due(Phase::searching, [](const Work& work) {
        return std::get<ModelWork>(work).id.empty();
      });
    });
  };
  const auto [state, reason] = state_of_model_work(context_, needs_device_, has_new_question);
  journal.set_state(state, reason);
}

std::optional<Record<Job>> Scheduler::next_job(const WorkerSlot& slot) {
  const bool is_device = slot.models == nullptr;
  if (!is_device && !can_ask_models(context_, slot)) return std::nullopt;
  std::optional<Record<Job>> job;
  const bool is_choosy = takes_only_urgent_work(search_, slot);
  bool has_due_work = false;
  WorkSource* asked = nullptr;
  const auto take = [&](const Work& work) {
    const bool is_alone = !std::exchange(has_due_work, true);
    if (is_choosy && !std::get<DeviceWork>(work).is_urgent()) return true;
    if (may_start(context_, work, is_alone, slot)) job = asked->start(work, slot);
    return job || start_of(work) == DeviceWork::Start::before_all;
  };
  const auto ask_sources = [&](Phase phase) {
    for (const auto& source : sources_) {
      if (is_choosy && source->fills_spare_time()) return;
      asked = source.get();
      if (source->needs_device() == is_device && source->due(phase, std::cref(take))) return;
    }
  };
  if (!context_.budget.spent()) {
    ask_sources(Phase::searching);
  } else if (!is_device) {
    ask_sources(Phase::closing);
  }
  if (!is_device || has_due_work) return job;
  if (is_choosy ? context_.budget.spent() : reason_to_close()) ask_sources(Phase::closing);
  return job;
}

Record<SessionReport> Scheduler::hear_try(TryRequest::Reader request) {
  return take_try(context_, request);
}

std::optional<std::string> Scheduler::accept(Result::Reader result, bool leased, Instant now) {
  const std::string job = str(result.getJob());
  WorkSource* owner = owner_of(job, sources_, context_.journal);
  if (owner == nullptr) return std::nullopt;
  const ResultOutcome outcome = owner->finish(result);
  if (outcome.kind == ResultOutcome::recorded) {
    context_.retries.note_done(job);
    return outcome.news;
  }
  context_.retries.note_returned();
  if (result.isDeferred()) context_.retries.note_deferred(job, str(result.getDeferred()), now);
  if (result.isFault() && leased) return take_fault(job, result.getFault(), now);
  if (outcome.kind != ResultOutcome::unsound) return std::nullopt;
  const auto misfit = Record<Fault>::build([&](Fault::Builder fault) {
    fault.setReason(
        fmt::format("a result from {} does not fit its search; check that worker's version",
                    result.getEvaluation().getWorker()));
  });
  return take_fault(job, *misfit, now);
}

std::optional<std::string> Scheduler::take_fault(const std::string& job, Fault::Reader fault,
                                                 Instant now) {
  Journal& journal = context_.journal;
  Retries& retries = context_.retries;
  record_failed_try(journal, job, fault.getMayBeBilled());
  if (!search_.is_active() || search_.answers.contains(job)) return std::nullopt;
  const Retries::Retry retry = retries.note_fault(job, fault, search_.evaluations, now);
  const bool is_question = search_.open_questions.contains(job);
  // A model that has answered before is worth waiting for, however long its outage.
  const bool outage = is_question && have_answered(journal.population(), search_);
  if (!fault.getPermanent() && (!retry.persists() || outage))
    return fmt::format("{}: {} (it will be tried again)", search_.task->getName(),
                       fault.getReason());

  // Other jobs get through, or this one has failed on several workers.
  const bool is_to_blame = search_.evaluations > retry.evaluations_before ||
                           context_.fleet.devices_for(search_).measuring > 1;
  if (!fault.getPermanent() && !is_question && is_to_blame) {
    retries.note_done(job);
    return owner_of(job, sources_, context_.journal)
        ->give_up(job, fmt::format("it failed {} times: {}", retry.faults, fault.getReason()));
  }
  if (is_question) retries.retire_model_of(job, str(fault.getReason()));
  if (!is_question || context_.models.left().empty())
    journal.set_state(State::FAILED, str(fault.getReason()), fault.getBadInput());
  return std::nullopt;
}

std::optional<std::string> Scheduler::lose(const std::string& job, bool worker_died,
                                           unsigned most_deaths) {
  context_.retries.note_returned();
  WorkSource* owner = owner_of(job, sources_, context_.journal);
  if (owner == nullptr || !worker_died || most_deaths == 0 || !search_.is_active() ||
      context_.retries.note_death(job).deaths < most_deaths) {
    return std::nullopt;
  }
  context_.retries.note_done(job);
  return owner->give_up(job,
                        fmt::format("{} died while holding it", counted(most_deaths, "worker")));
}

}  // namespace cultivar
