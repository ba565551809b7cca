#include "monitoring/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/socket.h"
#include "support/text.h"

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

class Snapshot final : public prometheus::Collectable {
 public:
  Families Collect() const override {
    const std::scoped_lock lock{mutex_};
    return families_;
  }

  void replace(Families families) {
    const std::scoped_lock lock{mutex_};
    families_ = std::move(families);
  }

 private:
  mutable std::mutex mutex_;
  Families families_;
};

}  // namespace

struct MetricsServer::Parts {
  std::string host;
  std::shared_ptr<Snapshot> snapshot = std::make_shared<Snapshot>();
  std::optional<prometheus::Exposer> exposer;
};

MetricsServer::MetricsServer(const std::string& address, bool may_be_public)
    : parts_{std::make_unique<Parts>()} {
  const std::size_t colon = address.rfind(':');
  // The server would read a comma as a list of addresses.
  if (colon == std::string::npos || !parse_number(address.substr(colon + 1)) ||
      address.find(',') != std::string::npos) {
    throw InputError{"--metrics cannot be '{}'; write it like 127.0.0.1:9470", address};
  }
  parts_->host = address.substr(0, colon);
  if (!is_loopback(parts_->host) && !may_be_public) {
    throw InputError{
        "--metrics {} is open to other hosts; use 127.0.0.1, or pass --key FILE to serve a cluster",
        address};
  }
  try {
    parts_->exposer.emplace(replace_all(address, "localhost:", "127.0.0.1:"));
  } catch (const std::exception&) {
    throw Unavailable{
        "cannot serve metrics on {}: it is in use, or not this host's; pass another --metrics",
        address};
  }
  parts_->exposer->RegisterCollectable(parts_->snapshot);
}

MetricsServer::~MetricsServer() = default;

std::string MetricsServer::url() const {
  return fmt::format("http://{}:{}/metrics", parts_->host,
                     parts_->exposer->GetListeningPorts().at(0));
}

void MetricsServer::publish(const std::vector<Record<Summary>>& searches, Fleet::Reader fleet) {
  Families families;
  for (const Record<Summary>& search : searches) add_search(families, *search);
  add(families, "workers", "Workers that the broker hears from.", {}, fleet.getWorkers());
  const char* jobs_help = "Jobs that workers hold.";
  add(families, "leased_jobs", jobs_help, {{"kind", "evaluate"}}, fleet.getEvaluateJobs());
  add(families, "leased_jobs", jobs_help, {{"kind", "propose"}}, fleet.getProposeJobs());
  add(families, "expired_leases_total",
      "Jobs taken back from silent workers since the broker started.", {},
      static_cast<double>(fleet.getExpiredLeases()));
  parts_->snapshot->replace(std::move(families));
}

}  // namespace cultivar
