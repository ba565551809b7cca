#include "models/openai.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "models/chat.h"
#include "models/http.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr int kMostTries = 4;
constexpr Seconds kFirstBackOff{0.5};
constexpr Seconds kProbeTimeout{15};

/// A shorter key is a placeholder such as "x", and hiding it would garble replies.
constexpr std::size_t kShortestSecret = 12;

/// Doubles with each try, and varies so that requests that failed together do not return together.
Seconds back_off(int tries) {
  return kFirstBackOff * (1 << (tries - 1)) *
         (1 + (static_cast<double>(secret_number() % 50) / 100));
}

void wait_unless_stopped(Seconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, duration, [] { return false; });
}

class OpenAiModel : public Model {
 public:
  explicit OpenAiModel(OpenAiEndpoint endpoint) : endpoint_{std::move(endpoint)} {}

  void probe() override {
    HttpAnswer answer;
    try {
      answer = send("/models", std::nullopt, kProbeTimeout, {});
    } catch (const Unavailable& error) {
      throw Unavailable{"cannot reach {}: {}; start the server or correct the address", subject(),
                        error.what()};
    }
    if (answer.status != 401) return;
    const ChatAnswer meaning = read_chat_answer(answer.status, answer.body);
    const auto* failure = std::get_if<ChatFailure>(&meaning);
    give_up(failure != nullptr ? *failure : ChatFailure{ChatFailure::Kind::bad_key, "HTTP 401"});
  }

  Response complete(const Request& request, const std::stop_token& stop) override {
    const Instant deadline = now() + Seconds{request.settings.getTimeoutSeconds()};
    const std::string body = chat_request(request, {endpoint_.model, endpoint_.token_field});
    for (int tries = 1;; ++tries) {
      const auto [answer, retry_after] = ask(body, deadline - now(), stop);
      if (const auto* completion = std::get_if<Record<Completion>>(&answer)) return *completion;
      const auto& failure = std::get<ChatFailure>(answer);
      if (failure.kind != ChatFailure::Kind::passing) give_up(failure);

      const Seconds pause = retry_after.value_or(back_off(tries));
      if (now() + pause >= deadline) {
        throw Unavailable{"{} gave no reply in time: {}; check it, or raise model.timeout_seconds",
                          subject(), failure.cause};
      }
      if (tries == kMostTries) give_up(failure);
      wait_unless_stopped(pause, stop);
      if (stop.stop_requested()) throw Unavailable{"the request to {} was stopped", subject()};
    }
  }

 private:
  struct Attempt {
    ChatAnswer answer;
    std::optional<Seconds> retry_after;
  };

  [[nodiscard]] Attempt ask(const std::string& body, Seconds timeout,
                            const std::stop_token& stop) const {
    try {
      const HttpAnswer answer = send(kChatPath, body, timeout, stop);
      return {read_chat_answer(answer.status, answer.body), answer.retry_after};
    } catch (const Unavailable& error) {
      return {ChatFailure{ChatFailure::Kind::passing, error.what()}};
    }
  }

  /// Servers quote the keys that they refuse, so the key is taken out of every answer.
  [[nodiscard]] HttpAnswer send(std::string_view path, std::optional<std::string> body,
                                Seconds timeout, const std::stop_token& stop) const {
    HttpCall call{endpoint_.base_url + std::string{path}, {}, std::move(body), timeout};
    if (call.body) call.headers.emplace_back("Content-Type: application/json");
    if (endpoint_.key) call.headers.push_back("Authorization: Bearer " + *endpoint_.key);
    HttpAnswer answer = send_http(call, stop);
    if (endpoint_.key && endpoint_.key->size() >= kShortestSecret) {
      answer.body = replace_all(answer.body, *endpoint_.key, "[key]");
    }
    return answer;
  }

  [[noreturn]] void give_up(const ChatFailure& failure) const {
    const auto permanent = [&](std::string_view remedy) {
      return PermanentlyUnavailable{"{} answered {}; {}", subject(), failure.cause, remedy};
    };
    switch (failure.kind) {
      case ChatFailure::Kind::bad_key:
        throw permanent(
            fmt::format("set {} to a key that may use this model", endpoint_.key_variable));
      case ChatFailure::Kind::no_credit:
        throw permanent("add credit or raise the account's limit");
      case ChatFailure::Kind::not_found:
        throw permanent("check the model's name and the address, which usually ends in /v1");
      case ChatFailure::Kind::bad_request:
        throw permanent("check the model's name and the model.* settings");
      case ChatFailure::Kind::passing:
        break;
    }
    throw Unavailable{"{} failed {} times, last with {}; check the server", subject(), kMostTries,
                      failure.cause};
  }

  [[nodiscard]] std::string subject() const {
    return fmt::format("the model {} at {}", endpoint_.model, endpoint_.base_url);
  }

  OpenAiEndpoint endpoint_;
};

}  // namespace

std::unique_ptr<Model> open_openai(OpenAiEndpoint endpoint) {
  return std::make_unique<OpenAiModel>(std::move(endpoint));
}

}  // namespace cultivar
