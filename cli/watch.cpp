#include "cli/watch.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "broker/client.h"
#include "cli/snapshot.h"
#include "cli/wiring.h"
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
  if (const auto broker = broker_in_reach(options)) {
    const Record<Overview> overview = BrokerClient{*broker}.overview();
    sight = {summaries_in(*overview, options.task), fleet_text(overview->getFleet())};
  } else {
    const Instant began = now();
    const Snapshot snapshot{options};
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
  explicit Display(bool as_json)
      : as_json_{as_json}, redraws_{!as_json && Terminal{STDOUT_FILENO}.can_redraw()} {}

  [[nodiscard]] Seconds usual_interval() const { return Seconds{redraws_ ? 1 : 15}; }

  void show(const Sight& sight) {
    if (redraws_) return redraw(sight);
    for (const Record<Summary>& search : sight.searches) {
      const std::string line =
          as_json_ ? to_json(search)
                   : one_line(fmt::format("{} | {}", search->getSearch(), status_line(*search)),
                              kLongestLine);
      if (std::exchange(printed_[search->getSearch()], line) != line) print(line + "\n");
    }
  }

  void warn(const Sight& last_seen, std::string_view trouble) {
    if (!redraws_) return note("warning: {}", trouble);
    redraw({last_seen.searches, fmt::format("out of date: {}", trouble)});
  }

 private:
  static constexpr std::size_t kLongestLine = 1000;

  void redraw(const Sight& sight) {
    const auto lines = overview_lines(sight.searches, sight.footer, Terminal{STDOUT_FILENO});
    const std::string back = drawn_ > 0 ? fmt::format("\r\x1b[{}A", drawn_) : "";
    print(back + join(lines, "\x1b[K\n") + "\x1b[K\n\x1b[J");
    drawn_ = lines.size();
  }

  bool as_json_;
  bool redraws_;
  std::size_t drawn_ = 0;
  std::map<std::uint32_t, std::string> printed_;
};

/// False if the user interrupts, or the reader of stdout goes.
bool wait_for(Seconds interval) {
  pollfd out{.fd = STDOUT_FILENO};
  const double milliseconds = std::clamp(interval.count() * 1e3, 50.0, 1e9);
  return !interrupted() && poll(&out, 1, static_cast<int>(milliseconds)) <= 0 && !interrupted();
}

}  // namespace

ExitCode watch(const Options& options) {
  Display display{options.json};
  const Seconds interval =
      options.interval.empty() ? display.usual_interval() : parse_duration(options.interval);
  Sight sight = look(options);
  catch_interrupts();
  display.show(sight);
  while (!sight.is_last && wait_for(std::max(interval, kRestOverWork * sight.cost))) {
    try {
      sight = look(options);
      display.show(sight);
    } catch (const Unavailable& error) {
      display.warn(sight, error.what());
    }
  }
  return kDone;
}

}  // namespace cultivar
