#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/gpu_mode/gpu_mode.h"

namespace cultivar {
namespace {

/// After any other failure, the kernel may have been taken.
bool sent_nothing(const Finished& run) {
  return run.exit && run.output.find("register` first") != std::string::npos &&
         run.output.find("Waiting for results") == std::string::npos;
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
                                      const Ticket& ticket, Seconds patience) {
  if (auto earlier = ticket.last()) return *earlier;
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
      patience);
  if (!fs::exists(result)) {
    const bool began = !sent_nothing(run);
    if (!began) ticket.withdraw();
    throw Unavailable{"popcorn {}: {}; {}", run.exit ? run.exit->describe() : "was still waiting",
                      one_line(run.output, 1000),
                      began ? str(ticket.last().value()->getDetail())
                            : "nothing was sent, so mend that and run again"};
  }
  Record<Submitted> submitted = read_result(read_text(result));
  ticket.keep(submitted);
  return submitted;
}

}  // namespace cultivar
