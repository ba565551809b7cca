#include "search/journal.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/files.h"

namespace cultivar {
namespace {

/// The most of its time budget that a search can get back by a crash: 1%, within these bounds.
double seconds_between_ticks(double seconds) { return std::clamp(seconds / 100, 5.0, 60.0); }

}  // namespace

void Journal::pass_time(Seconds elapsed) {
  seconds_ += elapsed.count();
  if (seconds_ - search_.seconds >= seconds_between_ticks(seconds_)) {
    record([](Entry::Builder entry) { entry.setTick(); });
  }
}

void Journal::record(const std::function<void(Entry::Builder)>& fill) {
  ++version_;
  ledger_.record(Record<Entry>::build([&](Entry::Builder entry) {
    entry.setSearch(search_.id);
    entry.setSeconds(seconds_);
    fill(entry);
  }));
}

void Journal::set_state(State state, const std::string& reason, bool bad_input) {
  if (search_.standing->getState() == state && view(search_.standing->getReason()) == reason)
    return;
  record([&](Entry::Builder entry) {
    Standing::Builder standing = entry.initStanding();
    standing.setState(state);
    standing.setReason(reason);
    standing.setBadInput(bad_input);
  });
}

std::string Journal::job_id(std::string_view what) const {
  if (prefix_.second.empty() || prefix_.first != search_.salt) {
    const std::string name = safe_file_name(view(search_.task->getName()).substr(0, 24));
    prefix_ = {search_.salt, fmt::format("{}-{:08x}-", name, search_.salt)};
  }
  return prefix_.second + std::string{what};
}

std::uint64_t Journal::seed() const {
  const std::uint64_t chosen = search_.settings().getSeed();
  return ((chosen != 0 ? chosen : search_.salt) << 32) + search_.members.size() +
         search_.totals.questions;
}

}  // namespace cultivar
