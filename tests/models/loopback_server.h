#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;  ///< By name in lower case.
  std::string body;
};

struct HttpReply {
  int status = 200;  ///< Zero hangs up without answering.
  std::string body;
  std::vector<std::string> headers;  ///< "Name: value"
  Seconds pause{};                   ///< After each line.
};

/// An HTTP server on a free port of 127.0.0.1, to stand in for a model's provider.
/// Each connection has its own thread, so the handler may be called several times at once.
/// Destruction waits for the handlers that are running.
class LoopbackServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  explicit LoopbackServer(Handler handler);
  ~LoopbackServer();

  /// "http://127.0.0.1:PORT". The handler gets every path.
  [[nodiscard]] const std::string& url() const { return url_; }

  /// Every request so far, in the order of arrival.
  [[nodiscard]] std::vector<HttpRequest> requests() const;

 private:
  void accept_connections();
  void serve(const Descriptor& connection);

  Handler handler_;
  Descriptor listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::jthread acceptor_;
};

/// Gives the replies in turn, and then the last one for ever.
LoopbackServer::Handler in_turn(const std::vector<HttpReply>& replies);

/// The text as a chat completion that used 100 input and 20 output tokens.
HttpReply chat_completion(const std::string& text, const std::string& finish_reason = "stop");

/// The contents of a chat request's messages, joined.
std::string prompt_in(const HttpRequest& request);

}  // namespace cultivar
