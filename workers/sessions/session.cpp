#include "workers/sessions/session.h"

#include <algorithm>

#include "mutators/identity.h"
#include "mutators/prompt/result_text.h"
#include "mutators/prompt/tools.h"
#include "mutators/reply/markdown.h"
#include "mutators/reply/tried_kernel.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/model_facts.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr unsigned kMostRefusedTries = 20;
constexpr std::size_t kMostKeptWordsBytes = 64 << 10;

std::string next_step(SessionReport::Reader session, bool has_finished) {
  if (has_finished) return "You have finished this session, so there is nothing more to do here.";
  if (session.getTriesLeft() == 0)
    return "Read those results, bring `NOTES.md` up to date, and run `cultivar finish`.";
  return "Read `TASK.md`, `NOTES.md` and any results above. Then queue your next kernels with "
         "`cultivar try`, bring `NOTES.md` up to date, and stop. If you see no more to gain, run "
         "`cultivar finish` in place of queueing.";
}

}  // namespace

bool Session::travels() const {
  return view(instruments_.request().getModel()) == kTravellingAgent;
}

void Session::serve(Seconds time_left) {
  standings_ = instruments_.standings();
  const std::vector<QueuedKernel> queue = workspace_.queued();
  if (queue.size() > Workspace::kMostQueued)
    flood_ = fmt::format("was ended for queueing over {} kernels", Workspace::kMostQueued);
  bool has_built = false;
  for (const QueuedKernel& queued : queue) {
    if (flood_) break;
    if (answered_.contains(queued.name)) {
      refresh(queued);
      continue;
    }
    try {
      if (is_tried(queued.instrument)) {
        serve_try(queued);
      } else if (workspace_.result(queued.name + ".json")) {
        answered_.insert(queued.name);
      } else if (!std::exchange(has_built, true)) {
        serve_build(queued);
      }
    } catch (const InputError& error) {
      refuse(queued, error.what());
    }
  }
  // A command prints the status as soon as its result is there.
  write_status(queue, time_left);
  for (const auto& [file, content] : unwritten_) workspace_.put_result(file, content);
  unwritten_.clear();
}

std::size_t Session::unanswered() const {
  return std::ranges::count_if(workspace_.queued(), [&](const QueuedKernel& queued) {
    return !answered_.contains(queued.name);
  });
}

Record<Kernel> Session::kernel_of(const QueuedKernel& queued) const {
  return kernel_from_file(instruments_.task(), instruments_.request(), queued.language,
                          scrub_(workspace_.source(queued)));
}

void Session::serve_build(const QueuedKernel& queued) {
  Record<BuildReport> report;
  try {
    report = instruments_.build(queued.instrument, *kernel_of(queued));
  } catch (const Unavailable& error) {
    throw InputError{"this host cannot build it: {}", error.what()};
  }
  put(queued, result_text(*report), to_json(report), true);
}

void Session::serve_try(const QueuedKernel& queued) {
  const Record<Kernel> kernel = kernel_of(queued);
  const std::string identity = identity_of(*kernel);
  identities_[queued.name] = identity;
  if (!report_on(*standings_, queued.instrument, identity))
    standings_ = instruments_.submit(queued.instrument, *kernel, scrub_(workspace_.idea(queued)));
  if (const auto report = report_on(*standings_, queued.instrument, identity))
    return put(queued, *report);

  const std::string reason =
      "the search takes no new kernel for now: " + str(standings_->getClosed());
  if (!travels()) throw InputError{"{}; bring your notes up to date, and exit", reason};
  put(queued, Record<TryReport>::build([&](TryReport::Builder waiting) {
        waiting.setStanding(fmt::format("It stays queued, since {}.", reason));
      }));
}

void Session::refresh(const QueuedKernel& queued) {
  const auto identity = identities_.find(queued.name);
  if (identity == identities_.end()) return;
  if (const auto report = report_on(*standings_, queued.instrument, identity->second))
    put(queued, *report);
}

void Session::put(const QueuedKernel& queued, const Record<TryReport>& report) {
  put(queued, result_text(instruments_.task(), *report), to_json(report), report->getComplete());
}

void Session::put(const QueuedKernel& queued, const std::string& text, const std::string& json,
                  bool is_complete) {
  if (queued.name != "STATUS") {
    // The commands wait for the second of these.
    unwritten_.emplace_back(queued.name + ".md", text);
    unwritten_.emplace_back(queued.name + ".json", json + "\n");
  }
  summaries_[queued.name] = one_line(text.substr(0, text.find('\n')), 160);
  if (is_complete) answered_.insert(queued.name);
}

void Session::refuse(const QueuedKernel& queued, const char* reason) {
  put(queued, Record<TryReport>::build([&](TryReport::Builder refusal) {
        refusal.setRefused(true);
        refusal.setReason(reason);
        refusal.setComplete(true);
      }));
  if (standings_->getTriesLeft() == 0 && ++refusals_ > kMostRefusedTries)
    flood_ = "was ended for trying on and on with no try left";
}

void Session::write_status(const std::vector<QueuedKernel>& queue, Seconds time_left) const {
  const auto shown = standings_.with([&](SessionReport::Builder session) {
    // A search's clock stands still while a workspace is away.
    session.setSecondsLeft(travels() ? INFINITY
                                     : std::min(session.getSecondsLeft(), time_left.count()));
  });
  std::string text = standings_text(*shown);
  if (travels()) {
    std::vector<std::string> files;
    for (const QueuedKernel& queued : queue) {
      if (summaries_.contains(queued.name))
        files.push_back(
            fmt::format("`results/{}.md`: {}", queued.name, summaries_.at(queued.name)));
    }
    text =
        section("How your tries stood after the last round", text) +
        section("Results", bullets(files)) +
        section("What to do next", paragraph(next_step(*shown, workspace_.finished().has_value())));
  }
  workspace_.put_result("STATUS.md", text);
  workspace_.put_result("STATUS.json", to_json(shown) + "\n");
}

Record<Completion> Session::end(const Record<Completion>& spent, std::string ending) const {
  std::string notes;
  try {
    notes = workspace_.notes();
  } catch (const InputError& error) {
    ending += fmt::format("; its notes are lost, since {}", error.what());
  }
  return spent.with([&](Completion::Builder completion) {
    completion.setText(clip(scrub_(str(spent->getText())), kMostKeptWordsBytes));
    completion.initSession().setEnding(scrub_(ending));
    completion.getSession().setNotes(clip(scrub_(notes), kMostKeptWordsBytes));
  });
}

}  // namespace cultivar
