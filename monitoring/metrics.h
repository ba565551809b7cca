#pragma once

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/clock.h"

namespace cultivar {

using Label = prometheus::ClientMetric::Label;
using Labels = std::vector<Label>;

/// How long things took, in buckets from a millisecond to most of an hour.
class Durations {
 public:
  Durations();

  void add(Seconds taken) { histogram_.Observe(taken.count()); }
  [[nodiscard]] prometheus::ClientMetric collect() const { return histogram_.Collect(); }

 private:
  prometheus::Histogram histogram_;
};

/// A page in Prometheus's text format. docs/metrics.md lists what goes on it.
class MetricsPage {
 public:
  /// For every sample that is added from now on.
  void set_subject(Labels labels) { subject_ = std::move(labels); }

  /// `name` gets the prefix cultivar_. One that ends in _total is a counter, and any other a gauge.
  /// A NaN is left out. A label's value may be any bytes.
  void add(std::string_view name, const char* help, double value, const Labels& more = {});
  void add(std::string_view name, const char* help, const Durations& durations,
           const Labels& more = {});

  [[nodiscard]] std::string text() const;

 private:
  void add_sample(std::string_view name, const char* help, prometheus::MetricType type,
                  prometheus::ClientMetric sample, const Labels& more);

  Labels subject_;
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, std::size_t, std::less<>> positions_;  ///< Among those, by name.
};

}  // namespace cultivar
