#include "monitoring/status_server.h"

#include <kj/async-io.h>
#include <kj/compat/http.h>

#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "monitoring/metrics.h"
#include "support/error.h"
#include "support/text.h"
#include "support/url.h"

namespace cultivar {
namespace {

/// Longer than a Redis that does not answer can hold up a broker's loop.
constexpr Seconds kLongestPause{120};

struct Page {
  unsigned status;
  const char* phrase;
  std::string body;
};

/// While one exists, its thread does not log each client that hangs up or speaks no HTTP.
struct Silence : kj::ExceptionCallback {
  void logMessage(kj::LogSeverity /*severity*/, const char* /*file*/, int /*line*/, int /*depth*/,
                  kj::String&& /*text*/) override {}
};

}  // namespace

struct StatusServer::Parts final : kj::HttpService {
  struct Listening {
    unsigned port = 0;
    kj::Own<kj::CrossThreadPromiseFulfiller<void>> stop;
  };

  Page page_at(std::string_view path) {
    const std::scoped_lock lock{mutex};
    const bool is_alive = now() - reported < kLongestPause;
    const auto verdict = [](bool is_well) {
      return is_well ? Page{200, "OK", "ok\n"} : Page{503, "Service Unavailable", "unwell\n"};
    };
    if (path == "/metrics") {
      MetricsPage own;
      own.add("loop_pause_seconds", "Time since the main loop last turned.",
              (now() - reported).count());
      return {200, "OK", own.text() + metrics};
    }
    if (path == "/healthz") return verdict(is_alive && !is_stuck);
    if (path == "/readyz") return verdict(is_alive && !is_stuck && is_ready);
    return {404, "Not Found", "try /metrics, /healthz or /readyz\n"};
  }

  kj::Promise<void> request(kj::HttpMethod /*method*/, kj::StringPtr url,
                            const kj::HttpHeaders& /*headers*/, kj::AsyncInputStream& /*body*/,
                            Response& response) override {
    auto page = kj::heap(page_at(split(url.cStr(), '?').front()));
    kj::HttpHeaders headers{header_table};
    headers.set(kj::HttpHeaderId::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    auto stream = response.send(page->status, page->phrase, headers, page->body.size());
    auto written = stream->write(page->body.data(), page->body.size());
    return written.attach(kj::mv(stream), kj::mv(page));
  }

  /// Tells `started` how listening went, then serves until it is stopped.
  void serve(const std::string& address, std::promise<Listening> started) {
    const Silence silence;
    kj::AsyncIoContext io = kj::setupAsyncIo();
    kj::Own<kj::ConnectionReceiver> port;
    try {
      port = io.provider->getNetwork().parseAddress(address.c_str()).wait(io.waitScope)->listen();
    } catch (const kj::Exception&) {
      started.set_value({});
      return;
    }
    auto stop = kj::newPromiseAndCrossThreadFulfiller<void>();
    started.set_value({port->getPort(), kj::mv(stop.fulfiller)});

    kj::Timer& timer = io.provider->getTimer();
    kj::HttpServer server{timer, header_table, *this};
    // Accepting fails while the process is out of descriptors.
    const std::function<kj::Promise<void>()> accept = [&] {
      return server.listenHttp(*port).catch_([&](kj::Exception&& /*error*/) {
        return timer.afterDelay(kj::SECONDS).then([&] { return accept(); });
      });
    };
    stop.promise.exclusiveJoin(accept()).wait(io.waitScope);
  }

  kj::HttpHeaderTable header_table;
  std::string host;
  std::mutex mutex;
  std::string metrics;
  Instant reported = now();
  bool is_ready = false;
  bool is_stuck = false;
  Listening listening;
  std::jthread thread;
};

StatusServer::StatusServer(const std::string& address, bool may_be_public)
    : parts_{std::make_unique<Parts>()} {
  const std::size_t colon = address.rfind(':');
  const double port = parse_number(address.substr(colon + 1)).value_or(-1);
  if (colon == std::string::npos || port < 0 || port > UINT16_MAX ||
      address.find_first_of(",/") != std::string::npos) {
    throw InputError{"--metrics cannot be '{}'; write it like 127.0.0.1:9470", address};
  }
  parts_->host = address.substr(0, colon);
  if (!is_loopback(parts_->host) && !may_be_public) {
    throw InputError{
        "--metrics {} is open to other hosts; use 127.0.0.1, or pass --key FILE to serve a cluster",
        address};
  }
  std::promise<Parts::Listening> started;
  std::future<Parts::Listening> listening = started.get_future();
  parts_->thread =
      std::jthread{&Parts::serve, parts_.get(), replace_all(address, "localhost:", "127.0.0.1:"),
                   std::move(started)};
  parts_->listening = listening.get();
  if (parts_->listening.port == 0) {
    throw Unavailable{
        "cannot serve metrics on {}: it is in use, or not this host's; pass another --metrics",
        address};
  }
}

StatusServer::~StatusServer() { parts_->listening.stop->fulfill(); }

std::string StatusServer::url() const {
  return fmt::format("http://{}:{}/metrics", parts_->host, parts_->listening.port);
}

void StatusServer::publish(std::string metrics) {
  const std::scoped_lock lock{parts_->mutex};
  parts_->metrics = std::move(metrics);
}

void StatusServer::report(bool is_ready, bool is_stuck) {
  const std::scoped_lock lock{parts_->mutex};
  parts_->reported = now();
  parts_->is_ready = is_ready;
  parts_->is_stuck = is_stuck;
}

}  // namespace cultivar
