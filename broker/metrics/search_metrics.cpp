#include "broker/metrics/search_metrics.h"

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/lookup.h"

// Counters are shown from zero where they can be, since Prometheus sees no rise in a first sample.
namespace cultivar {
namespace {

constexpr double kMicrosecond = 1e-6;

void measure_standing(MetricsPage& page, const LiveSearch& live, const FleetState& fleet) {
  const Search& search = live.search();
  for (const State state : {State::RUNNING, State::WAITING, State::PAUSED, State::STOPPED,
                            State::FINISHED, State::FAILED}) {
    page.add("search_state", "1 for the state that the search is in.",
             state == search.standing->getState(), {{"state", name_of(state)}});
  }
  page.add("search_devices", "Devices that may measure for the search.",
           fleet.devices_for(search).measuring);
  page.add("since_promotion_seconds", "Time on the search's clock since its last new champion.",
           live.seconds() - (search.promoted_at.empty() ? 0 : search.promoted_at.back()));
  page.add("quarantined_variants", "Variants whose jobs killed workers or judges.",
           search.totals.quarantined);
}

void measure_latencies(MetricsPage& page, const Search& search) {
  const VariantState* champion = search.champion();
  const double best = champion == nullptr ? NAN : champion->latency_us() * kMicrosecond;
  const double baseline = search.baseline().latency_us() * kMicrosecond;
  const double bound = search.survey->getBoundUs() * kMicrosecond;
  page.add("champion_latency_seconds", "The champion's latency.", best);
  page.add("baseline_latency_seconds", "The latency that speed-ups are counted from.", baseline);
  page.add("bound_latency_seconds", "The speed of light: the least that the device allows.", bound);
  page.add("speedup_ratio", "The baseline's latency over the champion's.", baseline / best);
  page.add("speed_of_light_ratio", "The bound over the champion's latency.", bound / best);
}

void measure_budgets(MetricsPage& page, const LiveSearch& live) {
  const auto add = [&](const std::string& unit, double limit, double used) {
    page.add("budget_used_" + unit, "What counts against this budget.", used);
    if (limit == 0) return;
    page.add("budget_limit_" + unit, "This budget or, in a pool, the search's share.", limit);
    page.add("budget_used_ratio", "What is used over the limit.", used / limit, {{"budget", unit}});
  };
  const Search& search = live.search();
  add("seconds", search.plan->getBudget().getSeconds(), live.seconds());
  const Share& share = live.scheduler().budget().share();
  add("candidates", static_cast<double>(share.candidates),
      static_cast<double>(search.candidates()));
  add("usd", std::min(share.usd, std::max(share.usd_due, search.committed_usd())),
      search.committed_usd());
}

void measure_work(MetricsPage& page, const Search& search) {
  const Counters& counters = search.counters;
  Counters::DeviceTime all;
  for (const auto& [purpose, spent] : counters.device_time) {
    all.judge_seconds += spent.judge_seconds;
    all.kernel_seconds += spent.kernel_seconds;
    all.build_seconds += spent.build_seconds;
  }
  page.add("evaluations_total", "Screens, duels, baselines and profiles.", search.evaluations);
  page.add("device_busy_seconds_total", "Time that judges spent on them.", all.judge_seconds);
  page.add("kernel_seconds_total", "Of that, time in kernels.", all.kernel_seconds);
  page.add("build_seconds_total", "Time spent building for them.", all.build_seconds);
  page.add("queue_wait_seconds_total", "Time that variants waited for a first verdict, less work.",
           counters.queued_seconds);
  const char* help = "Screens and model requests that are wanted, whether handed out or not.";
  page.add("pending_jobs", help, search.unscreened.size(), {{"kind", "evaluate"}});
  page.add("pending_jobs", help, search.open_questions.size(), {{"kind", "propose"}});
}

void measure_yield(MetricsPage& page, const Counters& counters) {
  for (const auto& [op, verdicts] : counters.screens) {
    const Label made_by{"operator", name_of(op)};
    for (const Verdict verdict : {Verdict::PASS, Verdict::COMPILE_ERROR, Verdict::WRONG,
                                  Verdict::CRASH, Verdict::TIMEOUT, Verdict::CHEAT}) {
      page.add("verdicts_total", "Screens, by what made the variant.",
               at_or_default(verdicts, verdict), {made_by, {"verdict", name_of(verdict)}});
    }
    page.add("promotions_total", "Champions crowned.", at_or_default(counters.promotions, op),
             {made_by});
  }
  for (const auto& [source, results] : counters.attempts) {
    using Kind = Conclusion::Kind;
    const auto& [op, model, island] = source;
    for (const Kind kind : {Kind::WIN, Kind::TRAP, Kind::NOTHING}) {
      page.add("attempts_total", "Models' ideas that have run their course.",
               at_or_default(results, kind),
               {{"operator", name_of(op)},
                {"model", model},
                {"island", std::to_string(island)},
                {"result", name_of(kind)}});
    }
  }
}

void measure_islands(MetricsPage& page, const Search& search) {
  page.add("drafts_total", "Fresh starts that were asked for.", search.counters.drafts);
  const double plateau = search.plateau();
  for (const unsigned number : search.island_numbers()) {
    const Island island = search.island(number);
    const Labels where{{"island", std::to_string(number)}};
    page.add("plateaus_total", "Plateaus that have led to a draft.", island.drafts, where);
    if (plateau == 0 || island.closed) continue;
    page.add("plateau_ratio", "Attempts since a win or a draft, over those that bring one.",
             search.stall / plateau, where);
  }
}

void measure_models(MetricsPage& page, const Search& search) {
  std::map<std::string, ModelTotals> models = search.counters.models;
  for (const auto name : search.plan->getModels())
    models[str(name)].outcomes.try_emplace(Outcome::CHILD);
  for (const auto& [name, totals] : models) {
    const Label model{"model", name};
    for (const auto& [outcome, count] : totals.outcomes) {
      page.add("model_replies_total", "Replies, by what came of them.", count,
               {model, {"outcome", name_of(outcome)}});
    }
    const char* help = "Tokens that the provider counted.";
    page.add("model_tokens_total", help, totals.input_tokens, {model, {"direction", "input"}});
    page.add("model_tokens_total", help, totals.output_tokens, {model, {"direction", "output"}});
    page.add("model_usd_total", "What requests with a known price cost.", totals.usd, {model});
  }
}

}  // namespace

void measure_search(MetricsPage& page, const LiveSearch& live, const FleetState& fleet) {
  const Search& search = live.search();
  page.set_subject({{"search", std::to_string(search.id)},
                    {"task", str(search.task->getName())},
                    {"device_class",
                     search.device_class.empty() ? name_of(search.target) : search.device_class}});
  measure_standing(page, live, fleet);
  measure_latencies(page, search);
  measure_budgets(page, live);
  measure_work(page, search);
  measure_yield(page, search.counters);
  if (!search.has_models() && search.attempts.empty()) return;
  measure_islands(page, search);
  measure_models(page, search);
}

}  // namespace cultivar
