#include <algorithm>
#include <map>
#include <mutex>

#include "models/backends.h"
#include "mutators/prompt/result_text.h"
#include "protocol/fields.h"
#include "support/log.h"
#include "support/private_folder.h"
#include "support/text.h"
#include "workers/sessions/agent.h"
#include "workers/sessions/session.h"

namespace cultivar {
namespace {

class TravellingAgent final : public Agent {
 public:
  explicit TravellingAgent(const fs::path& folder)
      : open_{folder / "sessions"}, finished_{folder / "finished"} {
    make_exchange_folder(folder);
    make_private_folder(open_);
    for (const fs::path& each : std::vector<fs::path>{fs::directory_iterator{open_}, {}})
      inspect_arrival(each);
  }

  Response work(const JobInstruments& instruments, Prompt::Reader prompt) override {
    const std::string id = str(instruments.job().getId());
    // Its end may have been lost on the way to the broker.
    if (!fs::exists(open_ / id) && fs::exists(finished_ / id))
      fs::rename(finished_ / id, open_ / id);
    const Workspace workspace{open_ / id};
    workspace.furnish(instruments.task(), instruments.request(), prompt_as_text(prompt));
    // Read first, so that every kernel that was queued before it is seen.
    const std::optional<double> usd = workspace.finished();
    Session session{workspace, instruments};
    session.serve();

    const bool has_all_results =
        !session.has_work() && std::ranges::all_of(to_vector(session.standings().getTries()),
                                                   &TryReport::Reader::getTuned);
    if (!session.flood() && !(usd && has_all_results)) {
      if (has_all_results || session.standings().hasClosed())
        announce(id, session, usd.has_value());
      return Deferred{fmt::format(
          "workspaces are in {}; have an agent follow TASK.md in each, then bring them back",
          open_.string())};
    }
    const auto spent = Record<Completion>::build(
        [&](Completion::Builder said) { said.setUsd(usd.value_or(NAN)); });
    Record<Completion> end = session.end(spent, session.flood().value_or("finished"));
    make_private_folder(finished_);
    fs::remove_all(finished_ / id);
    fs::rename(open_ / id, finished_ / id);
    return end;
  }

 private:
  /// A copy back may bring a session that has ended, or put the workspaces one folder too deep.
  void inspect_arrival(const fs::path& folder) const {
    const fs::path ended = finished_ / folder.filename();
    if (fs::exists(ended)) {
      const fs::path aside = fs::path{ended} += ".returned";
      fs::remove_all(aside);
      fs::rename(folder, aside);
      note(
          "{} has ended, so its copy goes to {}, and nothing new in it is judged; delete it where "
          "the agent works",
          folder.filename().string(), aside.string());
    } else if (fs::is_directory(folder) && !Workspace{folder}.exists()) {
      note(
          "warning: {} is no workspace, so nothing in it is judged; copy each workspace straight "
          "into {}",
          folder.string(), open_.string());
    }
  }

  /// Says how a workspace stands, unless that is as it last said.
  void announce(const std::string& id, const Session& session, bool has_finished) {
    const SessionReport::Reader standings = session.standings();
    std::string line = fmt::format(
        "the workspace {} has {} judged and {} left, and its agent has {}run `cultivar finish`", id,
        counted(standings.getTries().size(), "kernel"), tries_text(standings.getTriesLeft()),
        has_finished ? "" : "not ");
    if (standings.hasClosed() && session.has_work()) {
      line += fmt::format(". It stays open with {} queued, since {}; raise that to judge them",
                          counted(session.unanswered(), "kernel"), standings.getClosed());
    }
    const std::scoped_lock lock{mutex_};
    if (std::exchange(announced_[id], line) != line) log_line(line);
  }

  fs::path open_;
  fs::path finished_;
  std::mutex mutex_;
  std::map<std::string, std::string> announced_;  ///< By workspace.
};

}  // namespace

std::unique_ptr<Agent> open_travelling_agent(std::string_view folder) {
  if (folder.empty()) throw InputError{"an exchange needs a folder; write agent:exchange:DIR"};
  return std::make_unique<TravellingAgent>(folder);
}

}  // namespace cultivar
