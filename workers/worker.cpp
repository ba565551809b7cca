#include "workers/worker.h"

#include <algorithm>
#include <set>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/log.h"

namespace cultivar {
namespace {

constexpr Seconds kTick{0.05};
constexpr Seconds kResendInterval{2};
constexpr Seconds kSilenceWorthNoting{10};
constexpr std::size_t kTasksKept = 256;
constexpr Seconds kPatienceForPiece{60};

/// On a line of its own, since the worker's belongs to another thread and carries its heartbeat.
std::string fetch_piece(const Endpoint& broker, const std::string& hash,
                        const std::stop_token& stop) {
  Socket socket = Socket::connect(broker);
  const Frame request{
      .bytes = Record<ToBroker>::build([&](ToBroker::Builder ask) { ask.setFetch(hash); }).bytes()};
  bool sent = false;
  for (const Instant deadline = now() + kPatienceForPiece;
       now() < deadline && !stop.stop_requested();) {
    sent = sent || socket.send(request);
    const std::optional<Frame> frame = socket.receive(kTick);
    if (!frame) continue;
    const auto reply = Record<FromBroker>::parse(frame->bytes);
    if (reply->isBlob()) return std::string{view(reply->getBlob())};
    throw InputError{"a stored input is missing: {}; submit its task again", reply->getRefused()};
  }
  throw Unavailable{"the broker at {} did not send a stored input", broker.address};
}

}  // namespace

Worker::Worker(const Endpoint& broker, Equipment equipment)
    : broker_{broker},
      equipment_{std::move(equipment)},
      socket_{Socket::connect(broker)},
      evaluating_{equipment_.evaluator ? equipment_.evaluator->capacity() : 0},
      proposing_{equipment_.models.empty() ? 0 : equipment_.model_calls} {}

void Worker::run(const std::function<bool()>& should_stop) {
  while (!should_stop()) {
    // Results go first, so that a broker that has restarted does not hand their jobs out again.
    send_results();
    if (now() >= next_beat_) beat();
    if (const auto frame = socket_.receive(kTick)) hear(*Record<FromBroker>::parse(frame->bytes));
  }
  evaluating_.reset();
  proposing_.reset();
  // Jobs that were cut short did not fail, but a reply that just came in has been paid for.
  std::erase_if(finished_, [](const Record<Result>& result) { return result->isFault(); });
  send_results();
  send([](ToBroker::Builder message) { message.setGoodbye(); });
}

void Worker::hear(FromBroker::Reader message) {
  heard_ = now();
  if (std::exchange(worried_, false)) note("the broker at {} answers", broker_.address);
  switch (message.which()) {
    case FromBroker::JOB: {
      const std::string id = str(message.getJob().getId());
      if (results_.contains(id)) break;
      held_.try_emplace(id, Held{Record<Job>{message.getJob()}});
      if (!tasks_.contains(str(message.getJob().getTask()))) next_beat_ = now();
      start_jobs();
      break;
    }
    case FromBroker::BLOB: {
      if (tasks_.size() >= kTasksKept) tasks_.clear();
      const std::string_view bytes = view(message.getBlob());
      tasks_[content_hash(bytes)] = Record<Task>::parse(bytes);
      start_jobs();
      break;
    }
    case FromBroker::ACKNOWLEDGED:
      results_.erase(str(message.getAcknowledged()));
      break;
    case FromBroker::RENEWED:
      beat_interval_ = Seconds{std::clamp(message.getRenewed().getLeaseSeconds() / 5, 0.05, 1.0)};
      next_beat_ = std::min(next_beat_, now() + beat_interval_);
      break;
    case FromBroker::REFUSED:
      note("the broker refused a message: {}", message.getRefused());
      // If that was a task's fetch, its jobs can never start. Any that can will be sent again.
      std::erase_if(held_, [](const auto& entry) { return !entry.second.started; });
      break;
    default:
      break;
  }
}

void Worker::start_jobs() {
  for (auto& [id, held] : held_) {
    const auto task = tasks_.find(str(held.job->getTask()));
    if (held.started || task == tasks_.end()) continue;
    held.started = true;
    Pool& pool = held.job->isPropose() ? *proposing_ : *evaluating_;
    pool.post([this, job = held.job, task = task->second](const std::stop_token& stop) {
      Record<Result> result = equipment_.perform(*task, *job, stop, [&](const std::string& hash) {
        return fetch_piece(broker_, hash, stop);
      });
      const std::scoped_lock lock{mutex_};
      finished_.push_back(std::move(result));
      socket_.wake();
    });
  }
}

void Worker::send_results() {
  {
    const std::scoped_lock lock{mutex_};
    for (Record<Result>& result : std::exchange(finished_, {})) {
      const std::string id = str(result->getJob());
      held_.erase(id);
      results_[id] = {std::move(result)};
    }
  }
  for (auto& entry : results_) {
    Unacknowledged& waiting = entry.second;
    if (waiting.sent && now() - *waiting.sent < kResendInterval) continue;
    if (send([&](ToBroker::Builder message) { message.setResult(*waiting.result); })) {
      waiting.sent = now();
    }
  }
}

void Worker::beat() {
  const bool connected = send([&](ToBroker::Builder message) {
    Offer::Builder offer = message.initOffer();
    offer.setWorker(equipment_.name);
    if (equipment_.evaluator) offer.setDevice(*equipment_.evaluator->device());
    offer.setEvaluateSlots(evaluating_->size());
    offer.setProposeSlots(proposing_->size());
    auto models = offer.initModels(equipment_.models.size());
    for (unsigned i = 0; const auto& [name, model] : equipment_.models) models.set(i++, name);
    auto holding = offer.initHolding(held_.size());
    for (unsigned i = 0; const auto& [id, held] : held_) {
      holding[i].setJob(id);
      holding[i].setSearch(held.job->getSearch());
      holding[i++].setProposes(held.job->isPropose());
    }
  });
  next_beat_ = now() + (connected ? beat_interval_ : kTick);

  std::set<std::string> missing;
  for (const auto& [id, held] : held_) {
    if (!held.started) missing.insert(str(held.job->getTask()));
  }
  for (const std::string& hash : missing) {
    send([&](ToBroker::Builder message) { message.setFetch(hash); });
  }
  if (now() - heard_ > kSilenceWorthNoting && !std::exchange(worried_, true)) {
    note("no broker answers at {}; still trying, but check --broker and --key", broker_.address);
  }
}

bool Worker::send(const std::function<void(ToBroker::Builder)>& fill) {
  return socket_.send({.bytes = Record<ToBroker>::build(fill).bytes()});
}

}  // namespace cultivar
