#include "workers/canary_watch.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/interrupt.h"

namespace cultivar {
namespace {

/// Until the first reading, and between those of a worker that is doubted.
constexpr Seconds kShortInterval{20};
constexpr unsigned kCalls = 15;

std::uint64_t milliseconds_since_1970() {
  using std::chrono::system_clock;
  return std::chrono::floor<std::chrono::milliseconds>(system_clock::now().time_since_epoch())
      .count();
}

void screen_canary(Evaluator& evaluator, Canary::Builder reading, const std::stop_token& stop) {
  const CanaryKit kit = evaluator.canary();
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder screen) {
    screen.getSettings().setCalls(kCalls);
    screen.initContenders(1)[0].setVariant(1);
    screen.getContenders()[0].setKernel(*kit.kernel);
  });
  const Record<Evaluation> evaluation = evaluator.evaluate(*kit.task, *job, stop);
  const Measurement::Reader found = evaluation->getMeasurements()[0];
  if (found.getVerdict() == Verdict::PASS) return reading.setLatencyUs(found.getLatencyUs());
  reading.setFailure(fmt::format("{}: {}", name_of(found.getVerdict()), found.getReason()));
}

}  // namespace

CanaryWatch::CanaryWatch(Evaluator* evaluator, Seconds interval, std::function<void()> on_reading)
    : evaluator_{interval > Seconds{0} ? evaluator : nullptr},
      interval_{interval},
      on_reading_{std::move(on_reading)},
      due_{now() + std::min(interval, kShortInterval)},
      good_{milliseconds_since_1970()} {}

void CanaryWatch::tick() {
  if (evaluator_ == nullptr || now() < due_) return;
  const std::scoped_lock lock{mutex_};
  if (std::exchange(is_reading_, true)) return;
  due_ = now() + interval_;
  thread_.post([this](const std::stop_token& stop) { read(stop); });
}

void CanaryWatch::read(const std::stop_token& stop) {
  auto reading = Record<Canary>::build([&](Canary::Builder built) {
    try {
      screen_canary(*evaluator_, built, stop);
    } catch (const std::exception& error) {
      built.setFailure(error.what());
    }
  });
  // A time is withdrawn by the reading that came before it, and so must not outlast that.
  evaluator_->forget_screens();
  if (reading->hasFailure()) std::this_thread::sleep_for(kSignalSpread);
  if (stop.stop_requested() || interrupted()) return;
  const std::scoped_lock lock{mutex_};
  latest_ = reading.with([&](Canary::Builder built) {
    built.setSerial(std::max(milliseconds_since_1970(), latest_->getSerial() + 1));
  });
  is_reading_ = false;
  on_reading_();
}

void CanaryWatch::heed(Renewal::Reader renewal) {
  good_ = std::max(good_, renewal.getGoodCanary());
  if (renewal.getDoubted()) due_ = std::min(due_, now() + kShortInterval);
}

void CanaryWatch::describe(Offer::Builder offer) const {
  const std::scoped_lock lock{mutex_};
  offer.setCanary(*latest_);
  offer.setGoodCanary(good_);
}

void CanaryWatch::mark(Evaluation::Builder evaluation) const {
  const std::scoped_lock lock{mutex_};
  evaluation.setCanary(std::max(latest_->getSerial(), good_));
  evaluation.setCanaryUs(static_cast<float>(latest_->getLatencyUs()));
}

}  // namespace cultivar
