#pragma once

#include <map>
#include <optional>
#include <vector>

#include "broker/broker.h"
#include "cli/options.h"
#include "monitoring/metrics.h"
#include "monitoring/progress.h"

namespace cultivar {

/// A broker with what its user sees of it: progress, metrics and each champion as a plain file.
class Service {
 public:
  /// Listens at `listen`, unless that is empty.
  Service(const Options& options, const std::string& listen);

  [[nodiscard]] Broker& broker() { return broker_; }

  /// One step of the broker's. Progress covers the `watched` searches or, with none, all.
  void step(const std::vector<SearchId>& watched);

  /// Where the search's champion is kept: a file, or a folder if it has several. Empty with none.
  [[nodiscard]] fs::path champion_file(SearchId id) const;

 private:
  [[nodiscard]] fs::path champion_stem(SearchId id) const;
  void keep_champion(const Search& search);

  fs::path folder_;
  Broker broker_;
  std::optional<MetricsServer> metrics_;
  Progress progress_;
  std::map<SearchId, VariantId> kept_;
  Instant shown_;
};

}  // namespace cultivar
