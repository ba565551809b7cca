#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "protocol/wire.capnp.h"

namespace cultivar {

/// What one worker's canary says of it. A wrong reading benches it at once, and slow ones do when
/// they persist. A run of good ones brings it back.
class WorkerHealth {
 public:
  [[nodiscard]] bool is_new(Canary::Reader reading) const { return reading.getSerial() > latest_; }

  /// `usual_us` is what the canary takes on its peers, or NaN. Says whether this benches it.
  bool read(Offer::Reader offer, double usual_us);

  /// Whether it should get no evaluate job. A benched one is doubted too.
  [[nodiscard]] bool is_doubted() const { return is_benched_ || bad_readings_ > 0; }
  [[nodiscard]] bool is_benched() const { return is_benched_; }
  [[nodiscard]] bool trusts(Evaluation::Reader evaluation) const {
    return !is_benched_ && evaluation.getCanary() >= back_since_;
  }
  /// Empty unless it is doubted.
  [[nodiscard]] const std::string& complaint() const { return complaint_; }
  /// The serial of the reading since which nothing has vouched for it.
  [[nodiscard]] std::uint64_t last_good() const { return last_good_; }
  [[nodiscard]] double best_us() const { return best_us_; }

 private:
  std::uint64_t latest_ = 0;
  std::uint64_t last_good_ = 0;
  std::uint64_t back_since_ = 0;
  double best_us_ = NAN;
  unsigned bad_readings_ = 0;   ///< In a row,
  unsigned good_readings_ = 0;  ///< as are these.
  bool is_benched_ = false;
  std::string complaint_;
};

}  // namespace cultivar
