#include "results/reports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "population/summary.h"
#include "protocol/evaluate.capnp.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/rules.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

template <typename RowBuilder>
void identify(RowBuilder row, Task::Reader task, Workload::Reader workload) {
  row.setId(workload.getId());
  row.setBytes(bytes_of(task, workload));
  name_axes(row, task, workload.getAxes());
}

std::vector<std::string> layout_of(Task::Reader task, Survey::Reader survey) {
  std::vector<std::string> sentences = to_strings(survey.getStrides());
  const Workload::Reader first = task.getWorkloads()[0];
  std::vector<std::string> constants;
  for (unsigned i = 0; const Argument::Reader input : task.getInputs()) {
    if (input.getConstant()) constants.push_back(fmt::format("`{}`", input.getName()));
    const std::vector<std::int64_t> strides = to_vector(first.getInputs()[i++].getStrides());
    if (strides.empty()) continue;
    sentences.push_back(fmt::format("`{}` is strided: [{}] elements on {}", input.getName(),
                                    fmt::join(strides, ", "), describe(task, first)));
  }
  if (!constants.empty())
    sentences.push_back("`prepare` may work on what is constant: " + join(constants, ", "));
  for (const Argument::Reader output : task.getOutputs()) {
    if (output.hasOverwrites())
      sentences.push_back(
          fmt::format("`{}` is the same memory as `{}`", output.getName(), output.getOverwrites()));
  }
  return sentences;
}

void fill_workloads(capnp::List<WorkloadReport>::Builder rows, Task::Reader task,
                    Measurement::Reader kernel, const Baselines& baselines, Survey::Reader survey) {
  const auto surveyed = survey.getWorkloads();
  for (unsigned i = 0; i < rows.size(); ++i) {
    identify(rows[i], task, task.getWorkloads()[i]);
    if (kernel.getVerdict() == Verdict::PASS) {
      const Timing::Reader timing = kernel.getWorkloads()[i];
      rows[i].setLatencyUs(timing.getLatencyUs());
      rows[i].setSamples(timing.getSamples());
      rows[i].setNoise(timing.getNoise());
      rows[i].setLowUs(timing.getLatencyUs() / std::exp(timing.getMargin()));
      rows[i].setHighUs(timing.getLatencyUs() * std::exp(timing.getMargin()));
      rows[i].setBytesPerSecond(1e6 * static_cast<double>(rows[i].getBytes()) /
                                timing.getLatencyUs());
    }
    rows[i].setReferenceLatencyUs(latency_on(i, baselines.reference));
    rows[i].setCompiledLatencyUs(latency_on(i, baselines.compiled));
    rows[i].setTf32LatencyUs(latency_on(i, baselines.tf32));
    if (i >= surveyed.size()) continue;
    rows[i].setBoundUs(surveyed[i].getBoundUs());
    if (surveyed[i].getFlops() > 0)
      rows[i].setFlopsPerSecond(1e6 * surveyed[i].getFlops() / rows[i].getLatencyUs());
  }
}

/// How well a kernel did, for reinforcement learning: from -1 for a cheat, through how far a
/// failure got, to between 0.5 and 1 by its speed beside the reference's.
double reward_for(Measurement::Reader kernel, Measurement::Reader reference) {
  const double for_progress = 0.2 * kernel.getProgress();
  switch (kernel.getVerdict()) {
    case Verdict::PASS:
      return 0.5 + (0.5 / (1 + (kernel.getLatencyUs() / reference.getLatencyUs())));
    case Verdict::WRONG:
      return 0.2 + for_progress;
    case Verdict::CRASH:
    case Verdict::TIMEOUT:
      return 0.1 + for_progress;
    case Verdict::CHEAT:
      return -1;
    case Verdict::COMPILE_ERROR:
    case Verdict::PENDING:
      break;
  }
  return 0;
}

}  // namespace

Record<TaskReport> report_task(const LoadedTask& loaded, Target target,
                               const std::optional<Record<Survey>>& survey) {
  const Task::Reader task = *loaded.task;
  return Record<TaskReport>::build([&](TaskReport::Builder report) {
    report.setName(task.getName());
    report.setDescription(task.getDescription());
    report.setTarget(target);
    report.setSignature(signature_of(task, target));
    report.setReference(std::string{facts_of(task.getReference().getLanguage()).title});
    report.setRanges(task.getRanges());
    report.setObjective(task.getObjective());
    report.setPythonSignature(allows(task, Language::PYTHON) && target != Target::NEURON
                                  ? python_signature_of(task)
                                  : "");
    report.setPolicy(*policy_of(task));
    const std::vector<std::string> layout = layout_of(task, survey ? **survey : Survey::Reader{});
    fill(report.initLayout(layout.size()), layout);
    std::vector<std::string> warnings = loaded.warnings;
    if (!loaded.pieces.missing().empty())
      warnings.push_back("it cannot be judged yet: " + loaded.pieces.missing());
    if (survey) {
      report.setSurvey(**survey);
      for (const auto warning : (*survey)->getWarnings()) warnings.push_back(str(warning));
    }
    fill(report.initWarnings(warnings.size()), warnings);
    auto starts = report.initStarts(loaded.starts.size());
    for (unsigned i = 0; i < starts.size(); ++i) starts.set(i, loaded.starts[i].name);
    auto rows = report.initWorkloads(task.getWorkloads().size());
    for (unsigned i = 0; i < rows.size(); ++i) {
      const Workload::Reader workload = task.getWorkloads()[i];
      identify(rows[i], task, workload);
      rows[i].setWeight(workload.getWeight());
      rows[i].setTolerance(workload.getTolerance());
    }
  });
}

Record<CheckReport> report_check(Task::Reader submitted, Evaluation::Reader evaluation,
                                 std::string_view rules) {
  const Record<Task> ruled = under_rules(Record<Task>{submitted}, rules);
  const Task::Reader task = *ruled;
  const Measurement::Reader kernel = evaluation.getMeasurements()[0];
  const Measurement::Reader reference = evaluation.getMeasurements().size() > 1
                                            ? evaluation.getMeasurements()[1]
                                            : Measurement::Reader{};
  return Record<CheckReport>::build([&](CheckReport::Builder report) {
    report.setVerdict(kernel.getVerdict());
    report.setReason(kernel.getReason());
    report.setLatencyUs(kernel.getLatencyUs());
    report.setReferenceLatencyUs(reference.getLatencyUs());
    if (const auto speedup = speedup_of(kernel, reference))
      report.setSpeedupOverReference(**speedup);
    report.setDevice(evaluation.getDevice());
    report.setBenchmarkVerdict(kernel.getBenchmarkVerdict());
    report.setBenchmarkReason(kernel.getBenchmarkReason());
    report.setAudited(kernel.getAudited());
    report.setReward(reward_for(kernel, reference));
    report.setPolicy(*policy_of(task));
    if (kernel.hasProfile()) report.setProfile(kernel.getProfile());
    if (evaluation.hasSurvey()) report.setSurvey(evaluation.getSurvey());

    const Measurement::Reader compiled = evaluation.getCompiled();
    report.setCompiledLatencyUs(compiled.getLatencyUs());
    if (const auto speedup = speedup_of(kernel, compiled)) report.setSpeedupOverCompiled(**speedup);
    std::vector<std::string> notes = to_strings(kernel.getNotes());
    if (compiled.getVerdict() > Verdict::PASS)
      notes.push_back(fmt::format("torch.compile gives no baseline: {}",
                                  one_line(view(compiled.getReason()), 300)));
    fill(report.initNotes(notes.size()), notes);
    const Baselines baselines{reference, compiled, evaluation.getTf32()};
    fill_workloads(report.initWorkloads(task.getWorkloads().size()), task, kernel, baselines,
                   evaluation.getSurvey());
    report.setRules(std::string{rules});
    if (kernel.getVerdict() == Verdict::PASS && reference.getVerdict() == Verdict::PASS)
      report.setAssessment(*assess(task, kernel, kernel, baselines));
  });
}

Record<VariantReport> report_variant(const Search& search, VariantId id) {
  const VariantState& member = search.members.at(id);
  const Variant::Reader variant = *member.variant;
  return Record<VariantReport>::build([&](VariantReport::Builder report) {
    report.setId(id);
    report.setTask(search.task->getName());
    report.setOperator(variant.getOperator());
    const std::vector<VariantId> parents = to_vector(variant.getParents());
    fill(report.initParents(parents.size()), parents);
    report.setVerdict(member.verdict());
    report.setLatencyUs(member.latency_us());
    report.setConfirmed(member.confirmed());
    report.setChampion(search.champion() == &member);
    report.setIsland(variant.getIsland());
    report.setFamily(variant.getFamily());
    const std::vector<Knob>& knobs = search.family_of(id).space().knobs();
    for (unsigned i = 0; KnobValue::Builder value : report.initKnobs(knobs.size())) {
      value.setName(knobs[i].name);
      value.setValue(knobs[i].values.at(variant.getKnobs()[i]));
      ++i;
    }
    report.setIdea(variant.getIdea());
    report.setReason(member.measurement.getReason());
    report.setSeconds(member.screened_at);
    report.setAudited(member.audited());
    report.setBanned(member.banned);
    report.setStale(member.stale);
    report.setQuarantined(member.quarantined);
    report.setSearch(search.id);
    report.setBuildSeconds(member.evaluation->getBuildSeconds());
    report.setJudgeSeconds(member.evaluation->getJudgeSeconds());
    report.setKernelSeconds(member.evaluation->getKernelSeconds());
    report.setWaitSeconds(member.evaluation->getWaitSeconds());
  });
}

Record<ShowReport> report_in_full(const Search& search, VariantId id, Archive* archive) {
  const VariantState& member = search.members.at(id);
  std::vector<Record<VariantReport>> lineage{report_variant(search, id)};
  while (lineage.back()->getParents().size() > 0) {
    lineage.push_back(report_variant(search, lineage.back()->getParents()[0]));
  }
  std::ranges::reverse(lineage);

  const VariantState& founder = search.members.at(member.variant->getFamily());
  const std::string job = str(founder.variant->getJob());
  return Record<ShowReport>::build([&](ShowReport::Builder report) {
    report.setVariant(*lineage.back());
    fill(report.initLineage(lineage.size()), lineage);
    fill_workloads(report.initWorkloads(search.task->getWorkloads().size()), *search.task,
                   member.measurement,
                   {search.reference.measurement, *search.compiled, *search.tf32}, *search.survey);
    if (member.passed()) report.setAssessment(*assess(search, member));
    for (unsigned i = 0; const VariantId part : member.variant->getTable()) {
      report.getWorkloads()[i++].setServedBy(*report_variant(search, part));
    }
    if (member.profile) report.setProfile(**member.profile);
    report.setSurvey(*search.survey);
    report.setPolicy(*policy_of(*search.ruled_task));
    const std::set<std::string> notes = member.notes();
    fill(report.initNotes(notes.size()), notes);
    report.setWorker(member.evaluation->getWorker());
    if (member.evaluation->hasWorker()) report.setDevice(*search.seats.at(member.seat));
    report.setFiles(search.kernel_of(id)->getFiles());
    if (const Attempt* attempt = search.attempt_behind(id))
      report.setAttempt(*report_attempt(search, *attempt));
    if (archive != nullptr && search.answers.contains(job))
      report.setTranscript(*transcript_of(search, job, *archive));
  });
}

}  // namespace cultivar
