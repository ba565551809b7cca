#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cultivar {

struct Url {
  std::string scheme;
  std::string host;  ///< In lower case. An IPv6 address is in brackets.
  std::string port;  ///< Empty if none is written.
  std::string path;
  bool has_extras;  ///< A user name, a query or a fragment.

  [[nodiscard]] bool is_http() const { return scheme == "http" || scheme == "https"; }
};

/// The parts of an address, exactly as send_http reads them.
std::optional<Url> parse_url(const std::string& url);

std::string percent_decoded(std::string_view text);

/// Whether a host name or address can only mean this machine.
bool is_loopback(std::string_view host);

}  // namespace cultivar
