#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "app/location.h"
#include "app/snapshot.h"
#include "broker/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "monitoring/progress.h"
#include "results/overview_text.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kRestOverWork = 10;

struct Sight {
  std::vector<Record<Summary>> searches;
  std::string footer;
  bool is_last = false;
  Seconds cost{};  ///< Of replaying the log, where no broker could be asked.
};

bool is_over(const Record<Summary>& search) {
  return search->getState() == State::FINISHED || search->getState() == State::FAILED ||
         search->getState() == State::STOPPED;
}

Sight look(const Options& options) {
  Sight sight;
  if (const auto broker = broker_in_reach(options.location)) {
    const Record<Overview> overview = BrokerClient{*broker}.overview();
    sight = {summaries_in(*overview, options.task), fleet_text(overview->getFleet())};
  } else {
    const Instant began = now();
    const Snapshot snapshot{options.location};
    sight = {snapshot.summaries(options.task),
             snapshot.abandoned() ? "no broker is at work on it" : "as its store has it",
             snapshot.abandoned(), now() - began};
  }
  sight.is_last |= !sight.searches.empty() && std::ranges::all_of(sight.searches, is_over);
  return sight;
}

/// On a terminal, a table that is drawn over the last. Elsewhere, a line for each search that has
/// changed.
class Display {
 public:
  explicit Display(bool as_json) : as_json_{as_json} {
    if (!as_json && Terminal{STDOUT_FILENO}.can_redraw()) screen_.emplace();
  }

  [[nodiscard]] Seconds usual_interval() const { return Seconds{screen_ ? 1 : 15}; }

  void show(const Sight& sight) {
    if (screen_) {
      drawn_ = sight;
      return redraw();
    }
    for (const Record<Summary>& search : sight.searches) {
      const std::string line =
          as_json_ ? to_json(search)
                   : one_line(fmt::format("{} | {}", search->getSearch(), status_line(*search)),
                              kLongestLine);
      if (std::exchange(printed_[search->getSearch()], line) != line) print(line + "\n");
    }
  }

  void warn(std::string_view trouble) {
    if (!screen_) return note("warning: {}", trouble);
    drawn_.footer = fmt::format("out of date: {}", trouble);
    redraw();
  }

  /// Meanwhile it keeps the table fitted to the terminal. False if the user interrupts, or the
  /// reader of stdout goes.
  bool wait_for(Seconds interval) {
    const Instant end = now() + std::clamp(interval, Seconds{0.05}, Seconds{1e6});
    while (!interrupted() && now() < end) {
      std::array<pollfd, 2> sources{
          {{.fd = STDOUT_FILENO}, {.fd = screen_ ? screen_->resizes() : -1, .events = POLLIN}}};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - now());
      poll(sources.data(), sources.size(), std::max(0, static_cast<int>(left.count())));
      if (sources[0].revents != 0) return false;
      if (sources[1].revents != 0) redraw();
    }
    return !interrupted();
  }

 private:
  static constexpr std::size_t kLongestLine = 1000;

  void redraw() {
    print(screen_->frame([&](const Terminal& terminal) {
      return overview_lines(drawn_.searches, drawn_.footer, terminal);
    }));
  }

  bool as_json_;
  std::optional<Screen> screen_;
  Sight drawn_;
  std::map<std::uint32_t, std::string> printed_;
};

}  // namespace

ExitCode command::watch(const Options& options) {
  Display display{options.json};
  const Seconds interval =
      options.interval.empty() ? display.usual_interval() : parse_duration(options.interval);
  Sight sight = look(options);
  catch_interrupts();
  display.show(sight);
  while (!sight.is_last && display.wait_for(std::max(interval, kRestOverWork * sight.cost))) {
    try {
      sight = look(options);
      display.show(sight);
    } catch (const Unavailable& error) {
      display.warn(error.what());
    }
  }
  return kDone;
}

}  // namespace cultivar
