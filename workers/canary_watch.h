#pragma once

#include <functional>
#include <mutex>

#include "fitness/evaluator.h"
#include "protocol/wire.capnp.h"
#include "workers/thread_pool.h"

namespace cultivar {

/// A scheduler that signals a worker signals its compilers and kernels too, in no fixed order. So a
/// failure waits this long, and is forgotten if the signal comes.
constexpr Seconds kSignalSpread{0.2};

/// Screens a known kernel now and then, so that the broker can tell whether the device is wrong or
/// slow. One thread only, besides its own.
class CanaryWatch {
 public:
  /// With no evaluator or no interval, it never reads. `on_reading` is called on its own thread.
  CanaryWatch(Evaluator* evaluator, Seconds interval, std::function<void()> on_reading);

  /// Starts a reading if one is due.
  void tick();
  /// Makes one due now.
  void hasten() { due_ = now(); }
  void heed(Renewal::Reader renewal);

  void describe(Offer::Builder offer) const;
  /// Gives a measurement the latest reading, by which it can be withdrawn.
  void mark(Evaluation::Builder evaluation) const;

 private:
  void read(const std::stop_token& stop);

  Evaluator* evaluator_;
  Seconds interval_;
  std::function<void()> on_reading_;
  Instant due_;
  std::uint64_t good_;

  mutable std::mutex mutex_;  ///< For the next two.
  Record<Canary> latest_;
  bool is_reading_ = false;
  ThreadPool thread_{1};
};

}  // namespace cultivar
