#include "monitoring/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using Families = std::vector<prometheus::MetricFamily>;

/// A name that ends in _total is a counter, and any other a gauge. A NaN is left out.
void add(Families& families, const std::string& name, const char* help, Labels labels,
         double value) {
  if (std::isnan(value)) return;
  const std::string full = "cultivar_" + name;
  auto family = std::ranges::find(families, full, &prometheus::MetricFamily::name);
  if (family == families.end()) {
    using prometheus::MetricType;
    family = families.insert(
        family, {full, help, full.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
  }
  prometheus::ClientMetric& metric = family->metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = value;
}

void add_search(Families& families, Summary::Reader search) {
  const auto put = [&](const std::string& name, const char* help, double value, Labels more = {}) {
    more.insert(more.begin(),
                {{"task", str(search.getTask())}, {"device", str(search.getDeviceClass())}});
    add(families, name, help, std::move(more), value);
  };
  const auto put_counts = [&](const char* name, const char* help, const char* label,
                              capnp::List<Count>::Reader counts) {
    for (const Count::Reader count : counts) {
      put(name, help, static_cast<double>(count.getCount()), {{label, str(count.getName())}});
    }
  };
  put("search_state", "1 for the state that the search is in.", 1,
      {{"state", name_of(search.getState())}});
  put("search_seconds_total", "How long the search has run.", search.getSeconds());
  put("baseline_latency_seconds", "The latency that speed-ups are counted from.",
      search.getStartLatencyUs() / 1e6);
  if (search.hasChampion()) {
    put("champion_latency_seconds", "The champion's latency.",
        search.getChampion().getLatencyUs() / 1e6);
  }
  put("promotions_total", "Champions crowned.", static_cast<double>(search.getPromotions()));
  put("quarantined_variants", "Variants whose jobs killed workers or judges.",
      static_cast<double>(search.getQuarantined()));
  put_counts("verdicts_total", "Variants screened, by verdict.", "verdict", search.getVerdicts());
  put_counts("variants_total", "Variants screened, by operator.", "operator",
             search.getOperators());
  put_counts("model_replies_total", "Replies from models, by outcome.", "outcome",
             search.getReplies());
  const char* tokens_help = "Tokens that providers counted.";
  put("model_tokens_total", tokens_help, static_cast<double>(search.getInputTokens()),
      {{"direction", "input"}});
  put("model_tokens_total", tokens_help, static_cast<double>(search.getOutputTokens()),
      {{"direction", "output"}});
  put("model_dollars_total", "What models have cost, if their price is known.", search.getUsd());
}

}  // namespace

std::string metrics_text(const std::vector<Record<Summary>>& searches, Fleet::Reader fleet) {
  Families families;
  for (const Record<Summary>& search : searches) add_search(families, *search);
  add(families, "workers", "Workers that the broker hears from.", {}, fleet.getWorkers());
  add(families, "benched_workers", "Of those, the ones whose canary read wrong or slow.", {},
      fleet.getBenched());
  const char* jobs_help = "Jobs that workers hold.";
  add(families, "leased_jobs", jobs_help, {{"kind", "evaluate"}}, fleet.getEvaluateJobs());
  add(families, "leased_jobs", jobs_help, {{"kind", "propose"}}, fleet.getProposeJobs());
  add(families, "expired_leases_total",
      "Jobs taken back from silent workers since the broker started.", {},
      static_cast<double>(fleet.getExpiredLeases()));
  return prometheus::TextSerializer{}.Serialize(families);
}

std::string worker_metrics_text(bool is_ready) {
  Families families;
  add(families, "worker_ready", "1 while a broker answers and the worker is not draining.", {},
      is_ready ? 1 : 0);
  return prometheus::TextSerializer{}.Serialize(families);
}

}  // namespace cultivar
