#include "search/admission.h"

#include <algorithm>

#include "mutators/identity.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "search/births.h"
#include "search/device_class.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

const Search* find_search(const Population& population, Submission::Reader submission) {
  const std::string wanted = str(submission.getDeviceClass());
  for (const Search& search : population.searches()) {
    const bool within = !submission.getExactClass() && admits_class(wanted, search.device_class);
    const bool same_class =
        wanted.empty() || search.device_class.empty() || search.device_class == wanted || within;
    if (search.task->getName() == submission.getTask().getName() &&
        search.target == submission.getTarget() && same_class) {
      return &search;
    }
  }
  return nullptr;
}

/// A limit of zero in `given` keeps the one that the plan has.
Record<Plan> amended(Plan::Reader before, Budget::Reader given,
                     capnp::List<capnp::Text>::Reader overrides) {
  if (const double both = given.getSeconds() + given.getUsd();
      !std::isfinite(both) || std::min(given.getSeconds(), given.getUsd()) < 0)
    throw InputError{"that is no budget; give a number above 0"};
  const auto settings = with_overrides(
      before.hasSettings() ? Record<Settings>{before.getSettings()} : default_settings(),
      to_strings(overrides));
  return Record<Plan>{before}.with([&](Plan::Builder plan) {
    Budget::Builder budget = plan.getBudget();
    if (given.getSeconds() > 0) budget.setSeconds(given.getSeconds());
    if (given.getCandidates() > 0) budget.setCandidates(given.getCandidates());
    if (given.getUsd() > 0) budget.setUsd(given.getUsd());
    plan.setSettings(*settings);
  });
}

Record<Plan> plan_for(Plan::Reader before, Submission::Reader submission) {
  return amended(before, submission.getBudget(), submission.getSettings())
      .with([&](Plan::Builder plan) {
        plan.setModels(submission.getModels());
        // Its pool may have spent what it left, so only new dollars take it out of that.
        const bool keeps_dollars =
            before.getBudget().getUsd() > 0 && submission.getBudget().getUsd() == 0;
        if (submission.hasPool() && !keeps_dollars) plan.setPool(submission.getPool());
        plan.setLearns(submission.getLearns());
      });
}

/// The addition is to what the search has spent, where that is more than its limit.
Record<Budget> added_to(const Journal& journal, Budget::Reader more) {
  const Search& search = journal.search();
  const Budget::Reader own = search.plan->getBudget();
  const auto sum = [](auto limit, auto spent, auto added) {
    return added == 0 ? 0 : std::max(limit, spent) + added;
  };
  return Record<Budget>::build([&](Budget::Builder total) {
    total.setSeconds(sum(own.getSeconds(), journal.seconds(), more.getSeconds()));
    total.setCandidates(sum(own.getCandidates(), search.candidates(), more.getCandidates()));
    // In a pool, what it spent past its limit was another's, whose own limit still has that.
    const bool is_pooled = own.getUsd() > 0 && search.plan->getPool().size() > 0;
    total.setUsd(sum(own.getUsd(), is_pooled ? 0.0 : search.totals.usd, more.getUsd()));
  });
}

void check_prices(Plan::Reader plan) {
  if (plan.getBudget().getUsd() == 0) return;
  for (const std::string& model : to_strings(plan.getModels())) {
    if (model == kTravellingAgent) continue;  // It spends out of sight, and says how much.
    if (is_unbounded(model) && !is_agent(model)) {
      throw InputError{
          "--usd cannot be kept with {}, which decides for itself what to spend; use --candidates "
          "or --time, and that program's own limits",
          model};
    }
    const Record<ModelSettings> own = settings_for(model, plan.getSettings().getModel());
    if (!std::isnan(own->getInputUsdPerMillion() + own->getOutputUsdPerMillion())) continue;
    throw InputError{
        "--usd cannot be kept without the model's price; give it, in dollars for a million tokens, "
        "with --set model.prices={}=INPUT/OUTPUT",
        model};
  }
}

void check_rules(const Search& search, Plan::Reader next) {
  const auto rules = search.plan->getSettings().getJudge().getRules();
  if (!search.seats.empty() && next.getSettings().getJudge().getRules() != rules) {
    throw InputError{
        "{} began under --rules {}, and a search keeps its rules; leave that flag out, or start a "
        "new search with --from and another --dir",
        search.task->getName(), rules};
  }
  const bool queues = search.plan->getSettings().getJudge().getQueueLaunches();
  if (search.seats.empty() || next.getSettings().getJudge().getQueueLaunches() == queues) return;
  throw InputError{
      "{} has been timed with judge.queue_launches={}, and old and new times cannot be compared; "
      "leave that setting out, or start a new search with --from and another --dir",
      search.task->getName(), queues};
}

void check_library(const Search& search, Plan::Reader next) {
  const SkillSettings::Reader before = search.plan->getSettings().getSkills();
  const SkillSettings::Reader after = next.getSettings().getSkills();
  if (before.getBuiltIn() == after.getBuiltIn() && before.getFolders() == after.getFolders() &&
      before.getLearned() == after.getLearned()) {
    return;
  }
  throw InputError{
      "skills are read where a task is submitted; give that setting to `run` or `submit`"};
}

void check_purpose(const Search& search, Submission::Reader submission) {
  const auto is_known = [&](Submission::Start::Reader start) {
    return search.twin_of(identity_of(start.getKernel())) != kNoVariant;
  };
  if (search.learns() == submission.getLearns() &&
      (!submission.getLearns() ||
       std::ranges::all_of(to_vector(submission.getStarts()), is_known))) {
    return;
  }
  throw InputError{"this store already {} for {}; name another folder with --dir",
                   search.learns() ? "learns skills from a kernel" : "holds a search",
                   search.task->getName()};
}

void check_start(Submission::Start::Reader start, Task::Reader task, Target target) {
  check_language(view(start.getName()), start.getKernel(), task, target);
  try {
    const KnobSpace readable{std::string{source_of(start.getKernel())}};
  } catch (const InputError& error) {
    throw InputError{"{}: {}", start.getName(), error.what()};
  }
}

/// Says whether it is new. One that failed is judged again, since a setting or the host may have
/// been mended.
bool found_start(Journal& journal, Submission::Start::Reader start) {
  const Search& search = journal.search();
  const VariantId known = search.twin_of(identity_of(start.getKernel()));
  if (known != kNoVariant && search.members.at(known).verdict() <= Verdict::PASS) return false;
  found_family(journal, Record<Kernel>{start.getKernel()}, [&](Variant::Builder variant) {
    variant.setOperator(Operator::START);
    variant.setIdea(start.getName());
  });
  return true;
}

}  // namespace

const Search* check_submission(const Population& population, Submission::Reader submission) {
  const Task::Reader task = submission.getTask();
  check_target(fmt::format("the reference of {}", task.getName()), task.getReference(),
               submission.getTarget());
  for (const auto start : submission.getStarts()) check_start(start, task, submission.getTarget());
  if (!allows(task, traits_of(submission.getTarget()).language) &&
      !allows(task, Language::PYTHON)) {
    throw InputError{
        "{} allows no language that the {} target runs; change `languages` in its cultivar.yaml, "
        "or --target",
        task.getName(), name_of(submission.getTarget())};
  }

  if (submission.getLearns() && std::ranges::any_of(to_strings(submission.getModels()), is_agent)) {
    throw InputError{
        "learning a skill takes single replies, not sessions; name the model with command: or "
        "exchange: in place of agent:"};
  }

  const Search* search = find_search(population, submission);
  if (search != nullptr && !search->seats.empty() && search->task != Record<Task>{task}) {
    if (search->task->hasRepository()) {
      throw InputError{
          "{} or its repository has changed since its search began; name no TASK to resume with "
          "the copy that the search keeps, or start a new search with --from and another --dir",
          task.getName()};
    }
    throw InputError{
        "{0} has changed since its search began, so old and new times cannot be compared; "
        "rename the task, or start afresh with another --dir or after `cultivar remove --task {0}`",
        task.getName()};
  }
  if (search == nullptr && submission.getStarts().size() == 0 &&
      submission.getModels().size() == 0) {
    throw InputError{
        "{} has no starting kernel and there is no model to draft one; add --start FILE or --model",
        task.getName()};
  }
  const Record<Plan> plan =
      plan_for(search == nullptr ? Plan::Reader{} : *search->plan, submission);
  if (search != nullptr) {
    check_purpose(*search, submission);
    check_rules(*search, *plan);
  }
  under_rules(Record<Task>{task}, view(plan->getSettings().getJudge().getRules()));
  check_prices(*plan);
  return search;
}

void check_removable(SearchId id, State state) {
  if (state == State::STOPPED || state == State::FINISHED || state == State::FAILED) return;
  throw InputError{"search {0} is {1}; end it first with `cultivar stop --task {0}`", id,
                   name_of(state)};
}

void open_search(Ledger& ledger, SearchId id, Submission::Reader submission, std::uint32_t salt) {
  ledger.record(Record<Entry>::build([&](Entry::Builder entry) {
    entry.setSearch(id);
    auto opened = entry.initOpened();
    opened.setTask(ledger.keep(Record<Task>{submission.getTask()}));
    opened.setTarget(submission.getTarget());
    opened.setDeviceClass(submission.getDeviceClass());
    opened.setSalt(salt);
  }));
}

void adopt_submission(Journal& journal, Submission::Reader submission) {
  const Search& search = journal.search();
  journal.record([&](Entry::Builder entry) {
    entry.setPlanned(*plan_for(*search.plan, submission));
    entry.getPlanned().setLibrary(journal.keep(Record<Library>{submission.getLibrary()}));
    if (submission.hasOriginals())
      entry.getPlanned().setOriginals(journal.keep(Record<Originals>{submission.getOriginals()}));
  });
  for (const Submission::Start::Reader start : submission.getStarts()) found_start(journal, start);
  for (const Conclusion::Reader inherited : submission.getConclusions()) {
    const auto is_same = [&](const Record<Conclusion>& known) {
      return known->getSentence() == inherited.getSentence();
    };
    if (std::ranges::any_of(search.conclusions, is_same)) continue;
    journal.record([&](Entry::Builder entry) {
      entry.setConcluded(inherited);
      entry.getConcluded().disownAttempt();
    });
  }
}

void amend_plan(Journal& journal, Control::Reader control) {
  const Search& search = journal.search();
  const Record<Budget> budget = control.getAdds() ? added_to(journal, control.getBudget())
                                                  : Record<Budget>{control.getBudget()};
  const Record<Plan> plan =
      amended(*search.plan, *budget, control.getSettings()).with([&](Plan::Builder moved) {
        if (control.hasPool()) moved.setPool(control.getPool());
      });
  check_prices(*plan);
  check_rules(search, *plan);
  under_rules(search.task, view(plan->getSettings().getJudge().getRules()));
  check_library(search, *plan);
  // Even the same plan gives the models that were given up another chance.
  if (plan == search.plan && search.streaks.empty() && plan->getPool().size() == 0) return;
  journal.record([&](Entry::Builder entry) {
    entry.setPlanned(*plan);
    entry.getPlanned().setLibrary(journal.keep(search.library));
  });
}

void add_start(Journal& journal, Submission::Start::Reader start) {
  const Search& search = journal.search();
  check_start(start, *search.task, search.target);
  if (found_start(journal, start)) return;
  throw InputError{"the search already has {}, as #{}; `cultivar steer focus` builds on it",
                   start.getName(), search.twin_of(identity_of(start.getKernel()))};
}

}  // namespace cultivar
