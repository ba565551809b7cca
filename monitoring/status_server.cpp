#include "monitoring/status_server.h"

#include <civetweb.h>

#include <array>
#include <mutex>

#include "monitoring/metrics.h"
#include "protocol/socket.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Longer than a Redis that does not answer can hold up a broker's loop.
constexpr Seconds kLongestPause{120};

}  // namespace

struct StatusServer::Parts {
  /// A status and a body.
  std::pair<int, std::string> page_at(std::string_view path) {
    const std::scoped_lock lock{mutex};
    const bool is_alive = now() - reported < kLongestPause;
    const auto verdict = [](bool is_well) {
      return is_well ? std::pair{200, "ok\n"} : std::pair{503, "unwell\n"};
    };
    if (path == "/metrics") {
      MetricsPage own;
      own.add("loop_pause_seconds", "Time since the main loop last turned.",
              (now() - reported).count());
      return {200, own.text() + metrics};
    }
    if (path == "/healthz") return verdict(is_alive);
    if (path == "/readyz") return verdict(is_alive && is_ready);
    return {404, "try /metrics, /healthz or /readyz\n"};
  }

  static int serve(mg_connection* connection) {
    const mg_request_info& request = *mg_get_request_info(connection);
    const auto [status, body] =
        static_cast<Parts*>(request.user_data)
            ->page_at(request.local_uri == nullptr ? "" : request.local_uri);
    const std::string response = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        status, mg_get_response_code_text(connection, status), body.size(), body);
    mg_write(connection, response.data(), response.size());
    return status;
  }

  std::string host;
  std::mutex mutex;
  std::string metrics;
  Instant reported = now();
  bool is_ready = false;
  std::unique_ptr<mg_context, decltype(&mg_stop)> server{nullptr, mg_stop};
};

StatusServer::StatusServer(const std::string& address, bool may_be_public)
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
  const std::string ports = replace_all(address, "localhost:", "127.0.0.1:");
  std::array<const char*, 7> options{"listening_ports",    ports.c_str(), "num_threads", "4",
                                     "request_timeout_ms", "5000",        nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = Parts::serve;
  parts_->server.reset(mg_start(&callbacks, parts_.get(), options.data()));
  if (!parts_->server) {
    throw Unavailable{
        "cannot serve metrics on {}: it is in use, or not this host's; pass another --metrics",
        address};
  }
}

StatusServer::~StatusServer() = default;

std::string StatusServer::url() const {
  mg_server_port bound{};
  mg_get_server_ports(parts_->server.get(), 1, &bound);
  return fmt::format("http://{}:{}/metrics", parts_->host, bound.port);
}

void StatusServer::publish(std::string metrics) {
  const std::scoped_lock lock{parts_->mutex};
  parts_->metrics = std::move(metrics);
}

void StatusServer::report(bool is_ready) {
  const std::scoped_lock lock{parts_->mutex};
  parts_->reported = now();
  parts_->is_ready = is_ready;
}

}  // namespace cultivar
