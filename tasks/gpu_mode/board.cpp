#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/gpu_mode/gpu_mode.h"

namespace cultivar {
namespace {

bool says(const Finished& run, std::string_view words) {
  return run.output.find(words) != std::string::npos;
}

/// The N of popcorn's line "Submission N accepted". Empty if there is none.
std::string accepted_id(const Finished& run) {
  for (const std::string_view line : split(run.output, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() > 2 && words[0] == "Submission" && parse_number(words[1]) &&
        words[2].starts_with("accepted"))
      return std::string{words[1]};
  }
  return "";
}

/// Of a run that names no submission. popcorn says that it waits before it uploads, and after any
/// failure but a 4xx the kernel may then have been taken.
bool sent_nothing(const Finished& run) {
  return run.exit && (says(run, "Server returned status 4") ||
                      (says(run, "register` first") && !says(run, "Waiting for results")));
}

/// A submission that was taken, and whose job failed or outlasted the wait. A job also fails when
/// the service's own worker does, which is no verdict on the kernel.
Record<Submitted> without_result(const std::string& id, const Finished& run, const Ticket& ticket) {
  const std::size_t error = run.output.rfind("Application error: ");
  const std::string cause =
      error == std::string::npos ? "no result came" : one_line(run.output.substr(error), 500);
  return Record<Submitted>::build([&](Submitted::Builder submitted) {
    submitted.setId(id);
    if (says(run, fmt::format("Submission {} hacked:", id)) || says(run, "validation failed")) {
      submitted.setState(Submitted::State::REJECTED);
      return submitted.setDetail(cause);
    }
    submitted.setDetail(
        fmt::format("{}; see `popcorn submissions show {}`, and to send it again, remove {}", cause,
                    id, ticket.file().string()));
  });
}

/// GPU MODE has no private submissions.
Record<Submitted> as_published(const Record<Submitted>& submitted) {
  return submitted.with([](Submitted::Builder known) { known.setPublished(true); });
}

/// popcorn writes a line about the score, and then JSON with a run for each stage.
Record<Submitted> read_result(const std::string& written) {
  const Field result =
      Field::parse(written.substr(std::min(written.find('{'), written.size())), "popcorn's result");
  return Record<Submitted>::build([&](Submitted::Builder submitted) {
    submitted.setId(std::to_string(result.at("submission_id", "1").integer()));
    submitted.setState(Submitted::State::REJECTED);
    bool ranked = false;
    for (const Field& run : result.at("runs", "[]").items()) {
      const std::string mode = run.at("mode", "").name();
      if (!run.at("passed", "true").boolean())
        return submitted.setDetail(fmt::format("its {} stage failed", mode));
      if (mode != "leaderboard" || run.at("secret", "false").boolean()) continue;
      ranked = true;
      if (const auto score = run.find("score")) submitted.setScore(score->number());
    }
    if (!ranked) return submitted.setDetail("it was not ranked");
    submitted.setState(Submitted::State::ACCEPTED);
  });
}

}  // namespace

Record<Submitted> submit_with_popcorn(const Winner& winner, const fs::path& main,
                                      const Ticket& ticket, const SubmitOptions& options) {
  if (auto earlier = ticket.last()) return as_published(*earlier);
  const std::string leaderboard = str(winner.originals->getLeaderboard());
  if (leaderboard.empty()) {
    throw InputError{"no competition's file near {} names its leaderboard; add --leaderboard NAME",
                     winner.task->getName()};
  }
  auto popcorn = find_program("popcorn");
  if (!popcorn) popcorn = find_program("popcorn-cli");
  if (!popcorn) {
    throw PermanentlyUnavailable{
        "GPU MODE takes submissions through popcorn, which is not on PATH; install it, and run "
        "`popcorn register`"};
  }

  const TempDir scratch;
  const fs::path result = scratch.path() / "result";
  ticket.mark_as_sent();
  const Finished run = run_command(
      {.arguments = {*popcorn, "submit", "--no-tui", "--leaderboard=" + leaderboard,
                     "--gpu=" + gpu_of(winner), "--mode=leaderboard", "--output=" + result.string(),
                     fs::absolute(main)},
       .environment = inherited({"PATH", "HOME", "POPCORN_API_URL", "HTTPS_PROXY", "https_proxy",
                                 "NO_PROXY", "no_proxy", "SSL_CERT_FILE"})},
      options.patience);
  const std::string id = accepted_id(run);
  if (!fs::exists(result) && id.empty()) {
    const bool began = !sent_nothing(run);
    if (!began) ticket.withdraw();
    throw Unavailable{"popcorn {}: {}; {}", run.exit ? run.exit->describe() : "was still waiting",
                      one_line(run.output, 1000),
                      began ? str(ticket.last().value()->getDetail())
                            : "the leaderboard took nothing, so mend that and run again"};
  }
  const Record<Submitted> submitted =
      fs::exists(result) ? read_result(read_text(result)) : without_result(id, run, ticket);
  ticket.keep(submitted);
  return as_published(submitted);
}

}  // namespace cultivar
