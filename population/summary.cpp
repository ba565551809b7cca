#include "population/summary.h"

#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

template <typename Enum>
void fill_counts(capnp::List<Count>::Builder list, const std::map<Enum, std::uint64_t>& counts) {
  unsigned i = 0;
  for (const auto& [kind, count] : counts) {
    list[i].setName(name_of(kind));
    list[i++].setCount(count);
  }
}

void describe_champion(Summary::Champion::Builder out, const Search& search,
                       const VariantState& champion) {
  out.setId(champion.id());
  out.setLatencyUs(champion.latency_us());
  out.setShareOfBound(search.survey->getBoundUs() / champion.latency_us());
  out.setOperator(champion.variant->getOperator());
  if (const auto speedup = speedup_of(champion.measurement, search.baseline().measurement)) {
    out.setSpeedup(**speedup);
  }
  if (const auto speedup = speedup_of(champion.measurement, search.reference.measurement)) {
    out.setSpeedupOverReference(**speedup);
  }
  if (const auto speedup = speedup_of(champion.measurement, *search.compiled))
    out.setSpeedupOverCompiled(**speedup);
  out.setAssessment(*assess(search, champion));
  out.setBenchmarkVerdict(champion.audit->getBenchmarkVerdict());
  const std::set<std::string> notes = champion.notes();
  fill(out.initNotes(notes.size()), notes);
}

void describe_totals(Summary::Builder summary, const Totals& totals) {
  summary.setEvaluated(totals.evaluated);
  summary.setQuarantined(totals.quarantined);
  summary.setInputTokens(totals.input_tokens);
  summary.setOutputTokens(totals.output_tokens);
  if (!totals.unpriced) summary.setUsd(totals.usd);
  fill_counts(summary.initVerdicts(totals.verdicts.size()), totals.verdicts);
  fill_counts(summary.initOperators(totals.operators.size()), totals.operators);
  fill_counts(summary.initReplies(totals.outcomes.size()), totals.outcomes);
}

}  // namespace

Record<Policy> policy_of(Task::Reader task) {
  return task.hasPolicy() ? Record<Policy>{task.getPolicy()}
                          : Record<Policy>::build([](Policy::Builder) {});
}

Record<Summary> summarize(const Search& search) {
  return Record<Summary>::build([&](Summary::Builder summary) {
    summary.setTask(search.task->getName());
    summary.setSearch(search.id);
    summary.setState(search.standing->getState());
    summary.setReason(search.standing->getReason());
    summary.setTarget(search.target);
    summary.setDeviceClass(search.device_class);
    summary.setBaseline(&search.baseline() == &search.reference ? "reference" : "start");
    summary.setStartLatencyUs(search.baseline().latency_us());
    summary.setReferenceLatencyUs(search.reference.latency_us());
    summary.setCompiledLatencyUs(search.compiled->getLatencyUs());
    summary.setBoundUs(search.survey->getBoundUs());
    summary.setPolicy(*policy_of(*search.ruled_task));
    summary.setRules(search.plan->getSettings().getJudge().getRules());
    if (const VariantState* champion = search.champion()) {
      describe_champion(summary.initChampion(), search, *champion);
    }
    summary.setSeconds(search.seconds);
    summary.setBudget(search.plan->getBudget());
    summary.setPooled(search.plan->getPool().size() > 0 && search.settings().getPool());
    summary.setReservedUsd(search.committed_usd() - search.totals.usd);
    summary.setPool(search.plan->getPool());
    summary.setPriority(search.settings().getPriority());
    summary.setModels(search.plan->getModels());
    summary.setModelCalls(search.answers.size());
    summary.setAwaitedReplies(search.open_questions.size());
    summary.setPromotions(search.champions.size());
    describe_totals(summary, search.totals);
  });
}

}  // namespace cultivar
