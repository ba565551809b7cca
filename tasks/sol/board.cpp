#include <fmt/chrono.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <thread>

#include "protocol/fields.h"
#include "protocol/socket.h"
#include "support/hash.h"
#include "support/http.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/text.h"
#include "support/url.h"
#include "tasks/field.h"
#include "tasks/sol/sol.h"

namespace cultivar {
namespace {

constexpr const char* kSite = "https://research.nvidia.com/benchmarks/sol-execbench";
constexpr Seconds kTimeout{120};
constexpr Seconds kFirstPause{0.25};
constexpr Seconds kLongestPause{30};
constexpr std::string_view kOutage = "system_error";

class Board {
 public:
  Board() : site_{environment_variable("SOL_EXECBENCH_URL").value_or(kSite)} {
    while (site_.ends_with('/')) site_.pop_back();
    const std::optional<Url> url = parse_url(site_);
    if (!url || !url->is_http() || url->has_extras ||
        (url->scheme != "https" && !is_loopback(url->host)))
      throw InputError{"SOL_EXECBENCH_URL would expose the token; give a plain https:// address"};
    token_ = trim(environment_variable("SOL_EXECBENCH_TOKEN").value_or(""));
    if (token_.empty() || one_line(token_, 1 << 14) != token_)
      throw InputError{"the leaderboard needs a token; put yours in SOL_EXECBENCH_TOKEN"};
  }

  /// Throws Unavailable if nothing was sent. With a `form`, even an empty one, it is a POST.
  [[nodiscard]] HttpAnswer send(const std::string& path, std::optional<std::string> form = {},
                                const std::string& boundary = "") const {
    HttpCall call{
        site_ + "/api/" + path, {"Authorization: Bearer " + token_}, std::move(form), kTimeout};
    if (!boundary.empty())
      call.headers.push_back("Content-Type: multipart/form-data; boundary=" + boundary);
    try {
      return send_http(call, {});
    } catch (const Unavailable& error) {
      throw Unavailable{"cannot reach {}: {}; check the network, and run again", site_,
                        error.what()};
    }
  }

  /// Throws Unavailable otherwise.
  void expect_success(const HttpAnswer& answer) const {
    if (answer.status / 100 == 2 && answer.broken.empty()) return;
    const char* remedy = answer.status == 401 || answer.status == 403 ? "renew SOL_EXECBENCH_TOKEN"
                                                                      : "run again later";
    throw Unavailable{"{} answered {}: {}; {}", site_, answer.status,
                      quoted(answer.broken + answer.body), remedy};
  }

  /// Throws Unavailable unless it is a success.
  [[nodiscard]] Field data_in(const HttpAnswer& answer) const {
    expect_success(answer);
    const Field whole = Field::parse(answer.body, site_);
    return whole.find("data").value_or(whole);
  }

  /// The site's own words, fit to print and to store.
  [[nodiscard]] std::string quoted(std::string_view words) const {
    return one_line(replace_all(words, token_, "[token]"), 500);
  }

 private:
  std::string site_;
  std::string token_;
};

std::int64_t problem_number(const Board& board, const std::string& name) {
  std::vector<std::string> names;
  for (const Field& problem : board.data_in(board.send("kernels")).at("kernels", "[]").items()) {
    if (names.emplace_back(problem.at("name", "").name()) == name)
      return problem.at("id", "1").count();
  }
  throw InputError{"the leaderboard has no problem '{}'; {}", name,
                   clip(suggestion(name, names), 300)};
}

Record<Submitted> upload(const Board& board, const Winner& winner, const fs::path& main,
                         const Ticket& ticket, bool publish) {
  const std::string solution = read_file(main);
  const std::string boundary = content_hash(solution);
  std::string form;
  const auto add = [&](std::string_view heading, const std::string& value) {
    form += fmt::format("--{}\r\nContent-Disposition: form-data; name={}\r\n\r\n{}\r\n", boundary,
                        heading, value);
  };
  add(R"("kernel_id")", std::to_string(problem_number(board, str(winner.task->getName()))));
  add(R"("gpu_type")", gpu_of(winner));
  add(R"("submission_mode")", publish ? "release" : "private");
  add("\"file\"; filename=\"solution.json\"\r\nContent-Type: application/json", solution);
  form += "--" + boundary + "--\r\n";

  ticket.mark_as_sent();
  HttpAnswer answer;
  try {
    answer = board.send("submissions/upload", form, boundary);
  } catch (const Unavailable&) {
    ticket.withdraw();
    throw;
  }
  // A server that fails, or falls silent, may have taken it first.
  if (answer.status / 100 == 4) ticket.withdraw();
  const Field receipt = board.data_in(answer);
  const Field id = receipt.find("id") ? receipt.at("id", "1") : receipt.at("submission_id", "1");
  return Record<Submitted>::build([&](Submitted::Builder submitted) {
    submitted.setState(Submitted::State::PENDING);
    submitted.setId(std::to_string(id.count()));
    submitted.setPublished(publish);
  });
}

/// Of an ISO 8601 time, which is in UTC unless it names an offset. Zero if it is no such time.
std::time_t epoch_seconds(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return 0;
  const std::size_t fraction = std::strspn(rest, ".0123456789");
  std::tm zone{};
  const long offset = strptime(rest + fraction, "%z", &zone) != nullptr ? zone.tm_gmtoff : 0;
  return timegm(&parts) - offset + (fraction > 0 ? 1 : 0);
}

/// Negative once that time has passed.
Seconds time_until(const std::string& text) {
  return Seconds{std::difftime(epoch_seconds(text), std::time(nullptr))};
}

void read_standing(const Board& board, const Field& standing, Submitted::Builder submitted) {
  const auto holds = [&](const char* key) {
    return standing.find(key) && standing.at(key, "").boolean();
  };
  const auto reject = [&](const std::string& verdict) {
    const std::string why = board.quoted(
        trim(standing.text_at("disqualification_reason") + " " + standing.text_at("error_log")));
    submitted.setState(Submitted::State::REJECTED);
    submitted.setDetail(why.empty() ? verdict : verdict + ": " + why);
  };
  const std::string status = lower_case(standing.at("status", "").name());
  submitted.setDetail(status);
  submitted.setHeldUntil("");
  if (standing.find("submission_mode"))
    submitted.setPublished(standing.text_at("submission_mode") == "release");
  for (const char* ending : {"fail", "error", "cancel", "reject", "timeout"}) {
    if (status.find(ending) != std::string::npos) return reject(status);
  }
  if (const std::string shown_at = standing.text_at("result_available_at");
      time_until(shown_at) > Seconds{} && !standing.find("is_correct")) {
    return submitted.setHeldUntil(fmt::format("{:%FT%TZ}", fmt::gmtime(epoch_seconds(shown_at))));
  }
  if (status != "completed") return;
  if (const auto score = standing.find("sol_score")) submitted.setScore(score->number());
  if (holds("is_disqualified")) return reject("disqualified");
  if (!holds("is_correct")) return reject("incorrect");
  submitted.setState(Submitted::State::ACCEPTED);
  submitted.setDetail("");
}

/// The site failed, which says nothing of the kernel.
bool met_an_outage(Submitted::Reader submitted) {
  return view(submitted.getDetail()).starts_with(kOutage);
}

/// Asks at least once, and until there is a verdict or the next time to ask is past `patience`.
Record<Submitted> poll(const Board& board, Record<Submitted> submitted, const Ticket& ticket,
                       Seconds patience) {
  const Instant deadline = now() + patience;
  for (Seconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const HttpAnswer answer = board.send("submissions/" + str(submitted->getId()));
    if (answer.status != 429 && answer.status < 500) {
      const Field standing = board.data_in(answer);
      submitted =
          submitted.with([&](Submitted::Builder news) { read_standing(board, standing, news); });
      ticket.keep(submitted);
    }
    const Seconds held = time_until(str(submitted->getHeldUntil()));
    const Seconds wait = std::max({pause, answer.retry_after.value_or(pause), held});
    if (submitted->getState() != Submitted::State::PENDING || now() + wait > deadline)
      return submitted;
    if (held > Seconds{}) {
      note("the leaderboard holds the result of submission {} until {}; waiting",
           submitted->getId(), submitted->getHeldUntil());
    }
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace

Record<Submitted> submit_to_sol(const Winner& winner, const fs::path& main, const Ticket& ticket,
                                const SubmitOptions& options) {
  if (gpu_of(winner) != "B200") {
    throw InputError{
        "the leaderboard runs on a B200, and {} was judged on {}; search on one, or take the risk "
        "with --gpu B200",
        winner.task->getName(), winner.device->getName()};
  }
  const Board board;
  const std::optional<Record<Submitted>> earlier = ticket.last();
  Record<Submitted> submitted = earlier && !met_an_outage(**earlier)
                                    ? *earlier
                                    : upload(board, winner, main, ticket, options.publish);
  ticket.keep(submitted);

  const auto is_to_publish = [&] {
    return options.publish && !submitted->getPublished() &&
           submitted->getState() == Submitted::State::ACCEPTED;
  };
  // Its sender may have published it on the site since.
  if (submitted->getState() == Submitted::State::PENDING || is_to_publish())
    submitted = poll(board, submitted, ticket, options.patience);
  if (met_an_outage(*submitted)) {
    ticket.withdraw();
    throw Unavailable{
        "the leaderboard itself failed on submission {} ({}); run again later to send it anew",
        submitted->getId(), submitted->getDetail()};
  }
  if (!is_to_publish()) return submitted;
  board.expect_success(board.send("submissions/" + str(submitted->getId()) + "/make-public", ""));
  submitted = submitted.with([](Submitted::Builder news) { news.setPublished(true); });
  ticket.keep(submitted);
  return submitted;
}

}  // namespace cultivar
