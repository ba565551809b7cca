#include "monitoring/metrics.h"

#include <nlohmann/json.hpp>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>

namespace cultivar {
namespace {

using prometheus::MetricType;

/// Prometheus drops a whole page for one byte that is not UTF-8.
void mend_utf8(std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return;
  using nlohmann::json;
  json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace)).get_to(text);
}

}  // namespace

Durations::Durations()
    : histogram_{prometheus::Histogram::BucketBoundaries{
          0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,
          2.5,   5,      10,    20,   40,    80,   160, 320,  900, 2700}} {}

void MetricsPage::add(std::string_view name, const char* help, const Durations& durations,
                      const Labels& more) {
  add_sample(name, help, MetricType::Histogram, durations.collect(), more);
}

void MetricsPage::add(std::string_view name, const char* help, double value, const Labels& more) {
  if (std::isnan(value)) return;
  prometheus::ClientMetric sample;
  sample.counter.value = sample.gauge.value = value;
  add_sample(name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge,
             std::move(sample), more);
}

void MetricsPage::add_sample(std::string_view name, const char* help, MetricType type,
                             prometheus::ClientMetric sample, const Labels& more) {
  auto position = positions_.find(name);
  if (position == positions_.end()) {
    position = positions_.emplace(name, families_.size()).first;
    families_.push_back({"cultivar_" + position->first, help, type});
  }
  sample.label = subject_;
  sample.label.insert(sample.label.end(), more.begin(), more.end());
  for (Label& label : sample.label) mend_utf8(label.value);
  families_[position->second].metric.push_back(std::move(sample));
}

std::string MetricsPage::text() const { return prometheus::TextSerializer{}.Serialize(families_); }

}  // namespace cultivar
