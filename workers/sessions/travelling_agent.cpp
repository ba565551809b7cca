#include <algorithm>

#include "models/backends.h"
#include "protocol/fields.h"
#include "support/private_folder.h"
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
  fs::path open_;
  fs::path finished_;
};

}  // namespace

std::unique_ptr<Agent> open_travelling_agent(std::string_view folder) {
  if (folder.empty()) throw InputError{"an exchange needs a folder; write agent:exchange:DIR"};
  return std::make_unique<TravellingAgent>(folder);
}

}  // namespace cultivar
