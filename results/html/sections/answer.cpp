#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"
#include "tasks/shapes/objective.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kDescriptionLength = 400;

Markup champion_figure(double microseconds, const Markup& detail) {
  const std::string words = latency(microseconds);
  const std::vector<std::string_view> parts = split(words, ' ');
  return figure("Champion",
                markup("<strong>{}</strong><small> {}</small>", parts.front(), parts.back()),
                detail);
}

Markup speedup_figure(const char* label, Speedup::Reader speedup, double baseline_us) {
  return figure(
      label, times(speedup.getRatio()),
      markup("{}<br>from {}", interval(speedup.getLow(), speedup.getHigh()), latency(baseline_us)));
}

std::string objective_words(Task::Reader task) {
  const std::size_t count = task.getWorkloads().size();
  if (count == 1) return "on its one workload";
  if (task.getObjective() == Objective::LAST) return "on the last workload";
  return fmt::format("{} of {}", replace_all(name_of(task.getObjective()), "_", " "),
                     counted(ranked_workloads(task).size(), "workload"));
}

Markup champion_figures(const Subject& subject) {
  const Summary::Reader summary = *subject.summary;
  const Summary::Champion::Reader champion = summary.getChampion();
  Markup row = champion_figure(
      champion.getLatencyUs(),
      markup("{}, from {}<br>{}", variant_name(champion.getId()), name_of(champion.getOperator()),
             objective_words(*subject.search.task)));
  if (subject.search.champion() == subject.search.best_start()) {
    row += figure("Over the start", "No gain", "nothing has proved faster");
  } else if (summary.getBaseline() == "start" && champion.hasSpeedup()) {
    row += speedup_figure("Over the start", champion.getSpeedup(), summary.getStartLatencyUs());
  }
  if (champion.hasSpeedupOverReference()) {
    row += speedup_figure("Over the reference", champion.getSpeedupOverReference(),
                          summary.getReferenceLatencyUs());
  }
  if (champion.hasSpeedupOverCompiled()) {
    row += speedup_figure("Over torch.compile", champion.getSpeedupOverCompiled(),
                          summary.getCompiledLatencyUs());
  }
  if (const double share = champion.getShareOfBound(); share > 0) {
    row += figure("Share of the bound", percent(share),
                  markup(R"(<svg class="gauge" aria-hidden="true"><rect width="100%"/>)"
                         R"(<rect class="champion" width="{}"/></svg>{} at the speed of light)",
                         percent(std::min(share, 1.0)), latency(summary.getBoundUs())));
  }
  return row;
}

Markup vacant_figures(const Subject& subject) {
  Markup row = figure("Champion", subject.search.is_active() ? "None yet" : "None",
                      subject.search.plan->getLearns() ? "this search learns skills"
                                                       : "no kernel has passed its audit");
  if (const VariantState& reference = subject.search.reference; reference.passed()) {
    row += figure("The reference", latency(reference.latency_us()),
                  objective_words(*subject.search.task));
  }
  return row;
}

Markup standing(const Subject& subject) {
  const Summary::Reader summary = *subject.summary;
  Markup facts = state_badge(summary.getState());
  if (const auto device = subject.search.device().getName(); device.size() > 0)
    facts += markup("<span>{}</span>", device);
  facts += markup("<span>{} in {}</span>", amount(summary.getEvaluated(), "variant"),
                  format_duration(Seconds{summary.getSeconds()}));
  if (summary.getState() == State::FAILED)
    return markup(R"(<p class="facts">{}</p><p class="failure">{}</p>)", facts,
                  summary.getReason());
  if (summary.getReason().size() > 0) facts += markup("<span>{}</span>", summary.getReason());
  return markup(R"(<p class="facts">{}</p>)", facts);
}

}  // namespace

Markup state_badge(State state) {
  return markup(R"(<b class="state {}">{}</b>)", name_of(state), heading(name_of(state)));
}

Markup answer(const Subject& subject) {
  const Task::Reader task = *subject.search.task;
  return markup(R"(<header class="answer"><h1>{}</h1><p class="lead">{}</p>{}{}</header>)",
                task.getName(), one_line(view(task.getDescription()), kDescriptionLength),
                standing(subject),
                figures(subject.summary->hasChampion() ? champion_figures(subject)
                                                       : vacant_figures(subject)));
}

}  // namespace cultivar::html
