#pragma once

#include <memory>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"

namespace cultivar {

/// Serves /metrics to Prometheus, from threads of its own. Counters come from the log, so they
/// carry on across a restart.
class MetricsServer {
 public:
  /// `address` is HOST:PORT. Throws InputError for one beyond loopback unless `may_be_public`, and
  /// Unavailable for one in use.
  MetricsServer(const std::string& address, bool may_be_public);
  ~MetricsServer();

  /// With the port that was chosen, if it was 0.
  [[nodiscard]] std::string url() const;

  void publish(const std::vector<Record<Summary>>& searches, Fleet::Reader fleet);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace cultivar
