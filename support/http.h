#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/clock.h"

namespace cultivar {

constexpr std::size_t kMostHttpBodyBytes = std::size_t{64} << 20;

struct HttpCall {
  std::string url;
  std::vector<std::string> headers;        ///< "Name: value"
  std::optional<std::string> body;         ///< Makes it a POST.
  Seconds timeout;                         ///< For the whole exchange.
  std::optional<Seconds> longest_silence;  ///< With no byte going either way.
};

struct HttpAnswer {
  long status = 0;
  std::string body;
  std::optional<Seconds> retry_after;
  std::optional<bool> should_retry;
  std::string broken;  ///< Why it ended early, after the request was sent. The rest is what came.
  bool is_too_long = false;  ///< That is why it is broken.
};

/// Any status is an answer. No redirect is followed, so headers reach the named host alone, and a
/// loopback address is never reached through a proxy. Any thread.
/// Throws Unavailable, with the bare cause, if the request could not be sent or was stopped.
HttpAnswer send_http(const HttpCall& call, const std::stop_token& stop);

}  // namespace cultivar
