#include "support/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <memory>

#include "support/text.h"

namespace cultivar {
namespace {

std::string take_curl_text(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owned{text, curl_free};
  return text == nullptr ? "" : text;
}

}  // namespace

std::optional<Url> parse_url(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed{curl_url(), curl_url_cleanup};
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
    return std::nullopt;
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, 0);
    return take_curl_text(text);
  };
  return Url{.scheme = part(CURLUPART_SCHEME),
             .host = lower_case(part(CURLUPART_HOST)),
             .port = part(CURLUPART_PORT),
             .path = part(CURLUPART_PATH),
             .has_extras = !part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty() ||
                           url.find_first_of("?#") != std::string::npos};
}

std::string percent_decoded(std::string_view text) {
  return take_curl_text(curl_easy_unescape(nullptr, std::string{text}.c_str(), 0, nullptr));
}

bool is_loopback(std::string_view host) {
  in_addr address{};
  const bool numeric = inet_pton(AF_INET, std::string{host}.c_str(), &address) == 1;
  return numeric ? ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                 : host == "localhost" || host == "[::1]";
}

}  // namespace cultivar
