#include "support/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <utility>

#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"
#include "support/url.h"

namespace cultivar {
namespace {

constexpr long kConnectSeconds = 30;
constexpr int kPollMs = 250;
constexpr double kLongestTimeoutMs = 2e9;

template <typename Handle, typename Free>
std::unique_ptr<Handle, Free> own(Handle* handle, Free release) {
  if (handle == nullptr) throw std::bad_alloc{};
  return {handle, release};
}

void start_curl() {
  static const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (code != CURLE_OK) throw Unavailable{"libcurl cannot start: {}", curl_easy_strerror(code)};
}

std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* into) {
  std::string& body = *static_cast<std::string*>(into);
  if (body.size() + size > kMostHttpBodyBytes) return 0;
  body.append(data, size);
  return size;
}

void read_advice(CURL* easy, HttpAnswer& answer) {
  const auto header = [&](const char* name) -> std::string {
    curl_header* found = nullptr;
    return curl_easy_header(easy, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value
                                                                                  : "";
  };
  curl_off_t seconds = 0;
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
  const double milliseconds =
      parse_number(header("retry-after-ms")).value_or(1e3 * static_cast<double>(seconds));
  if (milliseconds > 0) answer.retry_after = Seconds{milliseconds / 1e3};
  if (const std::string advice = header("x-should-retry"); !advice.empty())
    answer.should_retry = advice == "true";
}

curl_off_t bytes_moved(CURL* easy) {
  curl_off_t sent = 0;
  curl_off_t received = 0;
  long headers = 0;
  curl_easy_getinfo(easy, CURLINFO_SIZE_UPLOAD_T, &sent);
  curl_easy_getinfo(easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
  curl_easy_getinfo(easy, CURLINFO_HEADER_SIZE, &headers);
  return sent + received + headers;
}

/// As curl_easy_perform, but a request to stop wakes it at once. Empty after too long a silence,
/// which curl's own limit on speed would not tell from a slow stream.
std::optional<CURLcode> perform(CURL* easy, std::optional<Seconds> longest_silence,
                                const std::stop_token& stop) {
  const auto multi = own(curl_multi_init(), curl_multi_cleanup);
  const std::stop_callback wake{stop, [&] { curl_multi_wakeup(multi.get()); }};
  curl_multi_add_handle(multi.get(), easy);
  int running = 0;
  curl_off_t moved = 0;
  Instant last_moved = now();
  bool is_silent = false;
  while (!stop.stop_requested() && curl_multi_perform(multi.get(), &running) == CURLM_OK &&
         running > 0) {
    if (const curl_off_t bytes = bytes_moved(easy); std::exchange(moved, bytes) != bytes)
      last_moved = now();
    is_silent = longest_silence && now() - last_moved >= *longest_silence;
    if (is_silent) break;
    curl_multi_poll(multi.get(), nullptr, 0, kPollMs, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi.get(), &queued);
  const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi.get(), easy);
  return is_silent ? std::nullopt : std::optional{code};
}

}  // namespace

HttpAnswer send_http(const HttpCall& call, const std::stop_token& stop) {
  start_curl();
  auto headers = own(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const std::string& header : call.headers) {
    if (curl_slist_append(headers.get(), header.c_str()) == nullptr) throw std::bad_alloc{};
  }
  HttpAnswer answer;
  std::array<char, CURL_ERROR_SIZE> cause{};
  const double timeout_ms = std::clamp(call.timeout.count() * 1e3, 1.0, kLongestTimeoutMs);

  const auto easy = own(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy.get(), option, value);
  };
  set(CURLOPT_URL, call.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, fmt::format("cultivar/{}", version()).c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_ms));
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  // A model may think in silence for longer than a gateway remembers an idle connection.
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, &answer.body);
  set(CURLOPT_ERRORBUFFER, cause.data());
  if (const auto url = parse_url(call.url); url && is_loopback(url->host)) set(CURLOPT_PROXY, "");
  if (call.body) {
    set(CURLOPT_POSTFIELDS, call.body->data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body->size()));
  }

  const std::optional<CURLcode> code = perform(easy.get(), call.longest_silence, stop);
  if (code == CURLE_ABORTED_BY_CALLBACK) throw Unavailable{"the request was stopped"};
  answer.is_too_long = code == CURLE_WRITE_ERROR;
  if (!code) {
    answer.broken = fmt::format("nothing came for {}", format_duration(*call.longest_silence));
  } else if (answer.is_too_long) {
    answer.broken = fmt::format("the answer is over {} MiB", kMostHttpBodyBytes >> 20);
  } else if (code != CURLE_OK) {
    answer.broken = cause[0] != '\0' ? cause.data() : curl_easy_strerror(*code);
  }
  // Of the body alone, since what is said to a proxy reaches no model.
  curl_off_t sent_bytes = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_SIZE_UPLOAD_T, &sent_bytes);
  if (code != CURLE_OK && sent_bytes == 0) throw Unavailable{"{}", answer.broken};
  curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  read_advice(easy.get(), answer);
  return answer;
}

}  // namespace cultivar
