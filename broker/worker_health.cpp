#include "broker/worker_health.h"

#include <algorithm>
#include <utility>

#include "protocol/fields.h"
#include "protocol/target_traits.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr unsigned kReadingsInARow = 3;

}  // namespace

bool WorkerHealth::read(Offer::Reader offer, double usual_us) {
  const Canary::Reader reading = offer.getCanary();
  latest_ = reading.getSerial();
  last_good_ = std::max(last_good_, offer.getGoodCanary());
  const double expected = std::fmin(best_us_, usual_us);
  const double limit = traits_of(offer.getDevice().getTarget()).canary_slowdown;
  const bool failed = reading.getFailure().size() > 0;

  if (failed || reading.getLatencyUs() > limit * expected) {
    complaint_ =
        failed ? "its canary failed: " + one_line(view(reading.getFailure()), 400)
               : fmt::format("its canary took {}, where {} is usual",
                             format_latency(reading.getLatencyUs()), format_latency(expected));
    good_readings_ = 0;
    const bool is_proven = ++bad_readings_ >= kReadingsInARow || failed;
    return is_proven && !std::exchange(is_benched_, true);
  }
  bad_readings_ = 0;
  best_us_ = std::fmin(best_us_, reading.getLatencyUs());
  if (is_benched_ && ++good_readings_ < kReadingsInARow) return false;
  if (std::exchange(is_benched_, false)) back_since_ = latest_;
  last_good_ = latest_;
  complaint_.clear();
  return false;
}

}  // namespace cultivar
