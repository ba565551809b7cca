#include <algorithm>
#include <thread>

#include "protocol/fields.h"
#include "protocol/socket.h"
#include "support/hash.h"
#include "support/http.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/sol/export.h"

namespace cultivar {
namespace {

constexpr const char* kSite = "https://research.nvidia.com/benchmarks/sol-execbench";
constexpr Seconds kTimeout{120};
constexpr Seconds kFirstPause{0.25};
constexpr Seconds kLongestPause{30};

class Board {
 public:
  Board() : site_{environment_variable("SOL_EXECBENCH_URL").value_or(kSite)} {
    while (site_.ends_with('/')) site_.pop_back();
    const std::optional<Url> url = parse_url(site_);
    if (!url || url->has_extras || (url->scheme != "https" && !is_loopback(url->host)))
      throw InputError{"SOL_EXECBENCH_URL would expose the token; give a plain https:// address"};
    token_ = trim(environment_variable("SOL_EXECBENCH_TOKEN").value_or(""));
    if (token_.empty() || one_line(token_, 1 << 14) != token_)
      throw InputError{"the leaderboard needs a token; put yours in SOL_EXECBENCH_TOKEN"};
  }

  /// Throws Unavailable if nothing was sent.
  [[nodiscard]] HttpAnswer send(const std::string& path, std::optional<std::string> form = {},
                                const std::string& boundary = "") const {
    HttpCall call{
        site_ + "/api/" + path, {"Authorization: Bearer " + token_}, std::move(form), kTimeout};
    if (call.body)
      call.headers.push_back("Content-Type: multipart/form-data; boundary=" + boundary);
    try {
      return send_http(call, {});
    } catch (const Unavailable& error) {
      throw Unavailable{"cannot reach {}: {}; check the network, and run again", site_,
                        error.what()};
    }
  }

  /// Throws Unavailable unless it is a success.
  [[nodiscard]] Field data_in(const HttpAnswer& answer) const {
    if (answer.status / 100 != 2 || !answer.broken.empty()) {
      const char* remedy = answer.status == 401 || answer.status == 403
                               ? "renew SOL_EXECBENCH_TOKEN"
                               : "run again later";
      throw Unavailable{"{} answered {}: {}; {}", site_, answer.status,
                        one_line(replace_all(answer.broken + answer.body, token_, "[token]"), 500),
                        remedy};
    }
    const Field whole = Field::parse(answer.body, site_);
    return whole.find("data").value_or(whole);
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
                         const Ticket& ticket) {
  const std::string solution = read_file(main);
  const std::string boundary = content_hash(solution);
  std::string form;
  const auto add = [&](std::string_view heading, const std::string& value) {
    form += fmt::format("--{}\r\nContent-Disposition: form-data; name={}\r\n\r\n{}\r\n", boundary,
                        heading, value);
  };
  add(R"("kernel_id")", std::to_string(problem_number(board, str(winner.task->getName()))));
  add(R"("gpu_type")", gpu_of(winner));
  add(R"("submission_mode")", "private");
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
  });
}

void read_standing(const Field& standing, Submitted::Builder submitted) {
  const auto holds = [&](const char* key) {
    return standing.find(key) && standing.at(key, "").boolean();
  };
  const std::string status = lower_case(standing.at("status", "").name());
  submitted.setDetail(status);
  for (const char* ending : {"fail", "error", "cancel", "reject", "timeout"}) {
    if (status.find(ending) != std::string::npos) submitted.setState(Submitted::State::REJECTED);
  }
  if (status != "completed") return;
  const bool good = holds("is_correct") && !holds("is_disqualified");
  submitted.setState(good ? Submitted::State::ACCEPTED : Submitted::State::REJECTED);
  submitted.setDetail(good ? "" : holds("is_disqualified") ? "disqualified" : "incorrect");
  if (const auto score = standing.find("sol_score")) submitted.setScore(score->number());
}

}  // namespace

Record<Submitted> submit_to_sol(const Winner& winner, const fs::path& main, const Ticket& ticket,
                                Seconds patience) {
  if (gpu_of(winner) != "B200") {
    throw InputError{
        "the leaderboard runs on a B200, and {} was judged on {}; search on one, or take the risk "
        "with --gpu B200",
        winner.task->getName(), winner.device->getName()};
  }
  const Board board;
  const std::optional<Record<Submitted>> earlier = ticket.last();
  Record<Submitted> submitted = earlier ? *earlier : upload(board, winner, main, ticket);
  ticket.keep(submitted);

  const Instant deadline = now() + patience;
  for (Seconds pause = kFirstPause; submitted->getState() == Submitted::State::PENDING;
       pause = std::min(2 * pause, kLongestPause)) {
    const HttpAnswer answer = board.send("submissions/" + str(submitted->getId()));
    if (answer.status != 429 && answer.status < 500) {
      const Field standing = board.data_in(answer);
      submitted = submitted.with([&](Submitted::Builder news) { read_standing(standing, news); });
      ticket.keep(submitted);
    }
    const Seconds wait = std::max(pause, answer.retry_after.value_or(pause));
    if (submitted->getState() != Submitted::State::PENDING || now() + wait > deadline) break;
    std::this_thread::sleep_for(wait);
  }
  return submitted;
}

}  // namespace cultivar
