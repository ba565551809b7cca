#pragma once

#include <memory>
#include <string>

namespace cultivar {

/// Serves /metrics, /healthz and /readyz, from threads of its own.
class StatusServer {
 public:
  /// `address` is HOST:PORT. Throws InputError for one beyond loopback unless `may_be_public`, and
  /// Unavailable for one in use.
  StatusServer(const std::string& address, bool may_be_public);
  ~StatusServer();

  /// Of /metrics, with the port that was chosen if it was 0.
  [[nodiscard]] std::string url() const;

  void publish(std::string metrics);
  /// /healthz fails once this has not been called for two minutes, or while a judge is stuck.
  void report(bool is_ready, bool is_stuck = false);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace cultivar
