#include "broker/admission.h"

#include "broker/genomes.h"
#include "mutators/identity.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

const Search* find_search(const Population& population, Submission::Reader submission) {
  const std::string wanted = str(submission.getDeviceClass());
  for (const Search& search : population.searches()) {
    const bool within =
        !submission.getExactClass() && search.device_class.starts_with(wanted + "-");
    const bool same_class =
        wanted.empty() || search.device_class.empty() || search.device_class == wanted || within;
    if (search.task->getName() == submission.getTask().getName() &&
        search.target == submission.getTarget() && same_class) {
      return &search;
    }
  }
  return nullptr;
}

Record<Plan> plan_for(Plan::Reader before, Submission::Reader submission) {
  const auto settings =
      with_overrides(Record<Settings>{before.getSettings()}, to_strings(submission.getSettings()));
  const Budget::Reader given = submission.getBudget();
  return Record<Plan>{before}.with([&](Plan::Builder plan) {
    Budget::Builder budget = plan.getBudget();
    if (given.getSeconds() > 0) budget.setSeconds(given.getSeconds());
    if (given.getCandidates() > 0) budget.setCandidates(given.getCandidates());
    if (given.getUsd() > 0) budget.setUsd(given.getUsd());
    plan.setModels(submission.getModels());
    plan.setSettings(*settings);
  });
}

void check_price(Plan::Reader plan) {
  const ModelSettings::Reader model = plan.getSettings().getModel();
  if (plan.getBudget().getUsd() > 0 && plan.getModels().size() > 0 &&
      std::isnan(model.getInputUsdPerMillion() + model.getOutputUsdPerMillion())) {
    throw InputError{
        "--usd cannot be kept without the model's price; give it with --set "
        "model.input_usd_per_million=N --set model.output_usd_per_million=N"};
  }
}

void check_start(Submission::Start::Reader start, Task::Reader task, Target target) {
  check_language(view(start.getName()), start.getKernel(), task, target);
  try {
    const KnobSpace readable{std::string{source_of(start.getKernel())}};
  } catch (const InputError& error) {
    throw InputError{"{}: {}", start.getName(), error.what()};
  }
}

}  // namespace

const Search* check_submission(const Population& population, Submission::Reader submission) {
  const Task::Reader task = submission.getTask();
  check_target(fmt::format("the reference of {}", task.getName()), task.getReference(),
               submission.getTarget());
  for (const auto start : submission.getStarts()) check_start(start, task, submission.getTarget());
  if (!allows(task, native_language(submission.getTarget())) && !allows(task, Language::PYTHON)) {
    throw InputError{
        "{} allows no language that the {} target runs; change `languages` in its cultivar.yaml, "
        "or --target",
        task.getName(), name_of(submission.getTarget())};
  }

  const Search* search = find_search(population, submission);
  if (search != nullptr && search->reference.passed() && search->task != Record<Task>{task}) {
    throw InputError{
        "{} has changed since its search began, so old and new times cannot be compared; "
        "name another folder with --dir, or rename the task",
        task.getName()};
  }
  if (search == nullptr && submission.getStarts().size() == 0 &&
      submission.getModels().size() == 0) {
    throw InputError{
        "{} has no starting kernel and there is no model to draft one; add --start FILE or --model",
        task.getName()};
  }
  check_price(*plan_for(search == nullptr ? Plan::Reader{} : *search->plan, submission));
  return search;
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
  journal.record(
      [&](Entry::Builder entry) { entry.setPlanned(*plan_for(*search.plan, submission)); });
  for (const Submission::Start::Reader start : submission.getStarts()) {
    // One that failed is judged again, since a setting or the host may have been mended.
    const auto known = search.identities.find(identity_of(start.getKernel()));
    if (known != search.identities.end() &&
        search.members.at(known->second).verdict() <= Verdict::PASS) {
      continue;
    }
    found_family(journal, Record<Kernel>{start.getKernel()}, [&](Variant::Builder variant) {
      variant.setOperator(Operator::START);
      variant.setIdea(start.getName());
    });
  }
}

}  // namespace cultivar
