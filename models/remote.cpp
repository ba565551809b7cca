#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "models/backends.h"
#include "models/providers/concessions.h"
#include "models/providers/provider_json.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/http.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr int kMostTries = 4;
constexpr int kMostConcessions = 12;
constexpr Seconds kFirstBackOff{0.5};
constexpr Seconds kProbeTimeout{15};
constexpr Seconds kLongestHold{3600};
/// On top of the longest silence, so that a server that only keeps the line alive is left in the
/// end.
constexpr Seconds kLongestReply{2 * 3600};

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

class RemoteModel : public Model {
 public:
  explicit RemoteModel(ModelEndpoint endpoint)
      : endpoint_{std::move(endpoint)}, dialect_{*endpoint_.dialect}, concessions_{dialect_} {}

  void probe() override {
    HttpAnswer answer;
    try {
      answer = send({.url = endpoint_.base_url + "/models", .timeout = kProbeTimeout}, {});
    } catch (const Unavailable& error) {
      throw Unavailable{"cannot reach {}: {}; start the server or correct the address", subject(),
                        error.what()};
    }
    if (answer.status != 401) return;
    const ModelAnswer meaning = dialect_.read(answer.status, answer.body);
    const auto* failure = std::get_if<ModelFailure>(&meaning);
    give_up(failure != nullptr ? *failure : ModelFailure{Kind::bad_key, "HTTP 401"}, 1);
  }

  Response complete(const Request& request, const std::stop_token& stop) override {
    const Seconds patience{request.settings.getTimeoutSeconds()};
    const Instant deadline = now() + patience;  // For the start of a try.
    // Only the broker can tell whether the budget covers paying twice.
    const bool is_priced = request.settings.getOutputUsdPerMillion() > 0 ||
                           request.settings.getInputUsdPerMillion() > 0;
    std::string cause = "it was held back by a rate limit";
    Instant next_try = now();
    const wire::Json usual =
        dialect_.request(request, {endpoint_.model, endpoint_.is_official, endpoint_.path});
    Concessions concessions = known_concessions();
    for (int tries = 0, conceded = 0;;) {
      next_try = take_turn(std::max(next_try, held_until_.load()), deadline, request.settings);
      if (next_try >= deadline) {
        throw Unavailable{"{} gave no reply in time: {}; check it, or raise model.timeout_seconds",
                          subject(), cause};
      }
      wait_unless_stopped(next_try - now(), stop);
      if (stop.stop_requested()) throw Unavailable{"the request to {} was stopped", subject()};

      const wire::Json body = concessions.applied_to(usual);
      const auto [answer, objection] = ask(body, patience, stop);
      if (objection && conceded++ < kMostConcessions && concessions.make_for(body, *objection))
        continue;
      if (const auto* completion = std::get_if<Record<Completion>>(&answer)) {
        if (!objection) remember(concessions);
        return *completion;
      }
      const auto& failure = std::get<ModelFailure>(answer);
      ++tries;
      const bool may_retry =
          failure.kind == Kind::passing || (failure.kind == Kind::lost && !is_priced);
      if (!may_retry || tries == kMostTries) give_up(failure, tries);
      cause = failure.cause;
      next_try = held_until_.load() > now() ? now() : now() + back_off(tries);
    }
  }

 private:
  using Kind = ModelFailure::Kind;

  struct Try {
    ModelAnswer answer;
    /// The server's words, if it called the request invalid.
    std::optional<std::string> objection;
  };

  Concessions known_concessions() {
    const std::scoped_lock lock{mutex_};
    return concessions_;
  }

  /// Only a reply shows that an error was read rightly, so nothing is remembered before one.
  void remember(const Concessions& proven) {
    const std::scoped_lock lock{mutex_};
    for (const std::string& news : concessions_.adopt(proven))
      note("warning: {} {}", subject(), news);
  }

  /// The first moment from `earliest` on that the user's own rate limit leaves free.
  Instant take_turn(Instant earliest, Instant deadline, ModelSettings::Reader settings) {
    if (settings.getRequestsPerMinute() == 0) return earliest;
    const std::scoped_lock lock{mutex_};
    const Instant turn = std::max(earliest, next_turn_);
    if (turn < deadline) next_turn_ = turn + Seconds{60 / settings.getRequestsPerMinute()};
    return turn;
  }

  Try ask(const wire::Json& body, Seconds patience, const std::stop_token& stop) {
    HttpAnswer sent;
    try {
      sent = send({.url = endpoint_.base_url + std::string{endpoint_.path},
                   .body = wire::dump(body),
                   .timeout = patience + kLongestReply,
                   .longest_silence = patience},
                  stop);
    } catch (const Unavailable& error) {
      return {ModelFailure{Kind::passing, error.what()}};
    }
    Try tried{meaning_of(sent)};
    // A gateway may pass such an error on under another status.
    const auto* failure = std::get_if<ModelFailure>(&tried.answer);
    const bool is_relayed =
        failure != nullptr && failure->kind == Kind::bad_request && sent.should_retry != false;
    if (sent.status == 400 || sent.status == 422 || is_relayed) tried.objection = sent.body;
    return tried;
  }

  /// Also holds back every request, if the server asks for that.
  ModelAnswer meaning_of(const HttpAnswer& sent) {
    if (sent.is_too_long && sent.status == 200) return oversized_completion();
    // A stream that broke after its last word has still given the reply.
    ModelAnswer answer = dialect_.read(sent.status, sent.body);
    auto* failure = std::get_if<ModelFailure>(&answer);
    if (failure == nullptr) return answer;
    if (!sent.broken.empty() && sent.status <= 200) return ModelFailure{Kind::lost, sent.broken};

    const auto delay = sent.retry_after ? sent.retry_after : wire::retry_delay_in(sent.body);
    if (delay) held_until_ = std::max(held_until_.load(), now() + std::min(*delay, kLongestHold));
    // A 402 that says when to come back is about a burst, not the balance.
    const bool is_burst = sent.status == 402 && delay;
    const bool is_about_money = failure->kind == Kind::lost || failure->kind == Kind::no_credit;
    if (is_burst || (sent.should_retry == true && !is_about_money)) {
      failure->kind = Kind::passing;
    } else if (failure->kind == Kind::passing && sent.should_retry == false) {
      failure->kind = Kind::bad_request;
    }
    return answer;
  }

  /// Servers quote the keys that they refuse, so the key is taken out of every answer.
  [[nodiscard]] HttpAnswer send(HttpCall call, const std::stop_token& stop) const {
    if (call.body) call.headers.emplace_back("Content-Type: application/json");
    if (endpoint_.key) call.headers.push_back(std::string{dialect_.key_header} + *endpoint_.key);
    if (!dialect_.version_header.empty()) call.headers.emplace_back(dialect_.version_header);
    HttpAnswer answer = send_http(call, stop);
    if (endpoint_.key && endpoint_.key->size() >= kShortestSecret) {
      answer.body = replace_all(answer.body, *endpoint_.key, "[key]");
    }
    return answer;
  }

  [[noreturn]] void give_up(const ModelFailure& failure, int tries) const {
    const auto permanent = [&](std::string_view remedy) {
      return PermanentlyUnavailable{"{} answered {}; {}", subject(), failure.cause, remedy};
    };
    switch (failure.kind) {
      case Kind::bad_key:
        throw permanent(
            fmt::format("set {} to a key that may use this model", endpoint_.key_variable));
      case Kind::no_credit:
        throw OutOfCredit{"{} answered {}; add credit or raise the account's limit", subject(),
                          failure.cause};
      case Kind::lost:
        throw Unanswered{
            "a reply from {} was lost: {}; check the server, or raise model.timeout_seconds",
            subject(), failure.cause};
      case Kind::not_found:
        throw permanent("check the model's name and the address, which usually ends in /v1");
      case Kind::bad_request:
        throw permanent(failure.cause.find("_tokens") != std::string::npos
                            ? "check model.max_tokens and model.max_tokens_field"
                            : "check the model's name and the model.* settings");
      case Kind::passing:
        break;
    }
    throw Unavailable{"{} failed {} times, last with {}; check the server", subject(), tries,
                      failure.cause};
  }

  [[nodiscard]] std::string subject() const {
    return fmt::format("the model {} at {}", endpoint_.model, endpoint_.base_url);
  }

  ModelEndpoint endpoint_;
  const Dialect& dialect_;
  std::atomic<Instant> held_until_;
  std::mutex mutex_;  ///< For the rest.
  Concessions concessions_;
  Instant next_turn_;
};

}  // namespace

std::unique_ptr<Model> open_remote(ModelEndpoint endpoint) {
  return std::make_unique<RemoteModel>(std::move(endpoint));
}

}  // namespace cultivar
