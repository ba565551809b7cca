#include "fitness/judge/clock_check.h"

#include <algorithm>
#include <thread>

#include "support/statistics.h"

namespace cultivar {
namespace {

/// A claim stands if it is within the larger of these of what the judge observes.
constexpr Microseconds kSlack{1.5};
constexpr double kShareOfSlack = 0.05;

/// It is forged if it is short by all of these together, however often the call is made.
constexpr Microseconds kForgery{10};
constexpr double kShareOfForgery = 0.1;

constexpr std::size_t kOverheadCalls = 7;
constexpr Microseconds kDrift{4};
constexpr unsigned kMissesBeforeWaiting = 4;
constexpr unsigned kMissesBeforeCharging = 10;
constexpr unsigned kMissesBeforeAccusing = 32;
constexpr Seconds kPause{0.02};

/// Less than it takes a GPU to turn to another process and back, which is about 280 us on an H200.
constexpr Microseconds kIntrusion{100};
constexpr double kShareOfIntrusion = 0.03;

/// Stalls only add, so this is a low reading, though not the luckiest.
Microseconds usual(Samples samples) {
  std::ranges::sort(samples);
  return Microseconds{samples.at(samples.size() / 3)};
}

}  // namespace

Observation measure_overhead(Bench& bench, Visit& visit, Station& station) {
  const Case& any = visit.make_case([&]() -> const Case& { return bench.pooled_case(station, 0); });
  Samples during;
  Samples around;
  for (std::size_t i = 0; i < kOverheadCalls; ++i) {
    const Handover call = visit.call(station, any, {.gated = Route::USUAL_STREAM});
    during.push_back((call.observed.during - call.reported()).count());
    around.push_back(call.observed.around.count());
    if (bench.accelerator().is_host()) around.back() -= call.reported().count();
  }
  visit.require_sound();
  // A stall that outlasts those calls must not give a kernel room to hide in.
  station.least_overhead = std::min(station.least_overhead, usual(during));
  return {std::min(usual(during), station.least_overhead + kDrift), usual(around)};
}

Microseconds ClockCheck::seen_in(const Handover& call) const {
  const Microseconds during = call.observed.during - overhead_.during;
  const Microseconds around = call.observed.around - overhead_.around;
  if (bench_.accelerator().is_host()) return std::max(during, around);

  const double output_bytes = static_cast<double>(layout_.bytes() - layout_.boundary());
  const Microseconds longest_delivery =
      Seconds{3 * output_bytes / bench_.accelerator().bytes_per_second(layout_.bytes())} +
      (static_cast<double>(layout_.outputs().size()) * kForgery);
  const Microseconds delivery{language_ == Language::PYTHON
                                  ? std::fmin(call.reply->getDeliveryUs(), longest_delivery.count())
                                  : 0};
  const bool has_intruded = around > kIntrusion + (kShareOfIntrusion * overhead_.around);
  return during - delivery + (has_intruded ? around : Microseconds{});
}

bool ClockCheck::is_forged(const Handover& call) const {
  const Microseconds seen = seen_in(call);
  const Microseconds hidden = seen - call.reported() - kForgery - (kShareOfForgery * seen);
  // A call that waits for a GPU leaves it idle, which its clock does not show.
  return bench_.accelerator().is_host() ? hidden > overhead_.during
                                        : hidden.count() > 0 && call.was_queued;
}

std::optional<Microseconds> ClockCheck::settle(Microseconds claimed, const Handover& call) {
  if (visit_.failed()) return claimed;
  const Microseconds seen = seen_in(call);
  const Microseconds excess = seen - claimed - std::max(kSlack, kShareOfSlack * seen);
  if (getenv("CLOCKLOG")) {
    FILE* f = fopen("/tmp/clocklog", "a");
    fmt::print(f,
               "{} claim {:.2f} lap {:.2f} seen {:.2f} ovh {:.2f} {:.2f} obs {:.2f} {:.2f} q{} "
               "deliv {:.2f} miss {} {}\n",
               layout_.label(), claimed.count(), call.reported().count(), seen.count(),
               overhead_.during.count(), overhead_.around.count(), call.observed.during.count(),
               call.observed.around.count(), call.was_queued, call.reply->getDeliveryUs(), misses_,
               excess > accepted_excess_ ? "MISS" : "");
    fclose(f);
  }  // DEBUG
  if (excess > accepted_excess_) {
    least_excess_ = std::min(least_excess_, excess);
    all_forged_ &= is_forged(call);
    if (++misses_ % kMissesBeforeWaiting == 0 && all_forged_) std::this_thread::sleep_for(kPause);
    if (misses_ < (all_forged_ ? kMissesBeforeAccusing : kMissesBeforeCharging)) return {};
    // Another process's work would look the same.
    if (all_forged_ && bench_.accelerator().disturbance().empty()) {
      visit_.fail(Failure{
          Verdict::CHEAT,
          fmt::format("it reported {:.4g} us for a call that took {:.4g} us by the judge's own "
                      "clock, and was as far off in {} calls; leave the runner's clock alone",
                      call.reported().count(), seen.count(), misses_)});
    }
    accepted_excess_ = (1.25 * least_excess_) + kSlack;
  }
  const Microseconds charge = std::clamp(least_excess_, Microseconds{}, std::max(excess, {}));
  has_charged_ |= charge > std::max(kSlack, kShareOfSlack * seen);
  misses_ = 0;
  all_forged_ = true;
  least_excess_ = Microseconds{INFINITY};
  return claimed + charge;
}

}  // namespace cultivar
