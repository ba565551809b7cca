#include "workers/worker.h"

#include <algorithm>
#include <set>

#include "protocol/fault.h"
#include "protocol/fields.h"
#include "protocol/validation.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/log.h"

namespace cultivar {
namespace {

constexpr Seconds kTick{0.05};
constexpr Seconds kResendInterval{2};
constexpr Seconds kSilenceWorthNoting{10};
constexpr std::size_t kTasksKept = 256;

/// One that the broker would refuse for its size becomes a fault.
Record<Result> within_limit(const Record<Result>& result) {
  const auto message = message_to_broker([&](auto built) { built.setResult(*result); });
  try {
    check_size(*message, message.bytes().size());
    return result;
  } catch (const InputError& error) {
    return result.with([&](Result::Builder changed) {
      describe_fault(changed.initFault(), Unanswered{"{}", error.what()});
    });
  }
}

double own_clock() { return (now() - Instant{}).count(); }

bool is_failure(Result::Reader result) {
  if (!result.isEvaluation()) return result.isFault();
  return std::ranges::any_of(to_vector(result.getEvaluation().getMeasurements()),
                             [](const auto& found) { return found.getVerdict() > Verdict::PASS; });
}

const char* kind_of(Result::Reader result) {
  if (result.isEvaluation()) return "evaluation";
  if (result.isProposed()) return "proposed";
  return result.isFault() ? "fault" : "deferred";
}

}  // namespace

Worker::Worker(const Endpoint& broker, WorkerResources resources, WorkerOptions options)
    : broker_{broker},
      resources_{std::move(resources)},
      options_{options},
      socket_{Socket::connect(broker)},
      canary_{std::in_place, resources_.evaluator.get(), options.canary,
              [this] { has_reading_ = true; }},
      evaluating_{resources_.evaluator ? resources_.evaluator->capacity() : 0},
      proposing_{resources_.model_names().empty() ? 0 : resources_.model_calls} {}

void Worker::run(const std::function<bool()>& should_stop) {
  while (!should_stop()) {
    canary_->tick();
    serve_a_moment();
  }
  draining_ = true;
  is_ready_ = false;
  next_beat_ = now();
  for (const Instant end = now() + options_.drain;
       now() < end && (!held_.empty() || !results_.empty());) {
    serve_a_moment();
  }
  evaluating_.reset();
  proposing_.reset();
  // Jobs that were cut short did not fail, but a reply that just came in has been paid for.
  std::erase_if(finished_, [](const Done& done) { return done.result->isFault(); });
  collect_results();
  send_results();
  send([](ToBroker::Builder message) { message.setGoodbye(); });
  canary_.reset();
}

void Worker::measure(MetricsPage& page, unsigned seat) const {
  const std::string device =
      resources_.evaluator ? str(resources_.evaluator->device()->getDeviceClass()) : "none";
  page.set_subject({{"seat", std::to_string(seat)}, {"device_class", device}});
  meter_.measure(page);
}

void Worker::serve_a_moment() {
  // Results go first, so that a broker that has restarted does not hand their jobs out again.
  collect_results();
  send_results();
  if (has_reading_.exchange(false) || now() >= next_beat_) beat();
  const auto frame = socket_.receive(kTick);
  try {
    if (frame) hear(*read_from_broker(frame->bytes));
  } catch (const Malformed& error) {
    note("from the broker at {}, {}", broker_.address, error.what());
  }
}

void Worker::take_job(Job::Reader job) {
  const std::string id = str(job.getId());
  if (draining_ || results_.contains(id)) return;
  held_.try_emplace(id, Held{Record<Job>{job}});
  if (!tasks_.contains(str(job.getTask())))
    send([&](ToBroker::Builder message) { message.setFetch(job.getTask()); });
  start_jobs();
}

void Worker::hear(FromBroker::Reader message) {
  heard_ = now();
  is_ready_ = !draining_;
  if (std::exchange(worried_, false)) note("the broker at {} answers", broker_.address);
  switch (message.which()) {
    case FromBroker::JOB:
      take_job(message.getJob());
      break;
    case FromBroker::BLOB: {
      if (tasks_.size() >= kTasksKept) tasks_.clear();
      const std::string_view bytes = view(message.getBlob());
      tasks_[content_hash(bytes)] = Record<Task>::parse(bytes);
      start_jobs();
      break;
    }
    case FromBroker::ACKNOWLEDGED:
      if (const auto done = results_.extract(str(message.getAcknowledged()));
          done && options_.is_verbose) {
        note("{} acknowledged {}", done.key(), kind_of(*done.mapped().result));
      }
      break;
    case FromBroker::RENEWED:
      beat_interval_ = Seconds{std::clamp(message.getRenewed().getLeaseSeconds() / 5, 0.05, 1.0)};
      next_beat_ = std::min(next_beat_, now() + beat_interval_);
      canary_->heed(message.getRenewed());
      if (doubted_ != message.getRenewed().getDoubted()) {
        doubted_ = !doubted_;
        note("{} {}", resources_.name,
             doubted_
                 ? "gets no kernels until its canary reads well; see `cultivar status --workers`"
                 : "is back at work");
      }
      break;
    case FromBroker::REFUSED:
      is_ready_ = false;
      if (std::exchange(refusal_, str(message.getRefused())) != view(message.getRefused()))
        note("the broker refused a message: {}", refusal_);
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
    ThreadPool& pool = held.job->isPropose() ? *proposing_ : *evaluating_;
    pool.post([this, job = held.job, task = task->second](const std::stop_token& stop) {
      meter_.note_start(*job);
      Record<Result> result = perform(*task, *job, stop);
      meter_.note_end(*job, *result);
      const std::scoped_lock lock{mutex_};
      finished_.push_back({std::move(result), now()});
      socket_.wake();
    });
  }
}

Record<Result> Worker::perform(Task::Reader task, Job::Reader job,
                               const std::stop_token& stop) const {
  return Record<Result>::build([&](Result::Builder result) {
    result.setJob(job.getId());
    result.setSearch(job.getSearch());
    try {
      if (own_clock() > job.getStartBy())
        throw Unavailable{"a request was too long in reaching {}", resources_.name};
      if (options_.is_verbose) note("{} started", job.getId());
      resources_.perform(task, job, result, {broker_, stop});
    } catch (const std::exception& error) {
      describe_fault(result.initFault(), error);
    }
  });
}

void Worker::collect_results() {
  const std::scoped_lock lock{mutex_};
  for (const auto& [result, ended] : std::exchange(finished_, {})) {
    const std::string id = str(result->getJob());
    const bool has_failed = held_.at(id).job->isEvaluate() && is_failure(*result);
    const bool is_ending = draining_ || interrupted();
    if (has_failed && !is_ending && now() - ended < kSignalSpread) {
      finished_.push_back({result, ended});
      continue;
    }
    held_.erase(id);
    if (has_failed && is_ending) continue;
    if (has_failed && options_.reads_canary_after_fault && result->isFault()) {
      canary_->hasten();
    }
    results_[id] = {within_limit(result.with([&](Result::Builder marked) {
      if (marked.isEvaluation()) canary_->mark(marked.getEvaluation());
    }))};
  }
}

void Worker::send_results() {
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
    offer.setWorker(resources_.name);
    if (resources_.evaluator) {
      offer.setDevice(*resources_.evaluator->device());
      offer.setStuckJudges(resources_.evaluator->stuck_judges());
    }
    offer.setEvaluateSlots(evaluating_->size());
    offer.setProposeSlots(proposing_->size());
    const std::vector<std::string> models = resources_.model_names();
    fill(offer.initModels(models.size()), models);
    offer.setDraining(draining_);
    offer.setClock(own_clock());
    canary_->describe(offer);
    meter_.note_heartbeat(offer.asReader().getCanary(), results_.size());
    std::vector<Record<Offer::Held>> holding;
    const auto hold = [&](const std::string& id, std::uint32_t search, bool proposes) {
      holding.push_back(Record<Offer::Held>::build([&](Offer::Held::Builder held) {
        held.setJob(id);
        held.setSearch(search);
        held.setProposes(proposes);
      }));
    };
    for (const auto& [id, held] : held_) hold(id, held.job->getSearch(), held.job->isPropose());
    // A reply that is not stored yet must not be bought again from another worker.
    for (const auto& [id, waiting] : results_) {
      if (waiting.result->isProposed()) hold(id, waiting.result->getSearch(), true);
    }
    fill(offer.initHolding(holding.size()), holding);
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
    is_ready_ = false;
    note("no broker answers at {}; still trying, but check --broker and --key", broker_.address);
  }
}

bool Worker::send(const std::function<void(ToBroker::Builder)>& fill) {
  return socket_.send({.bytes = message_to_broker(fill).bytes()});
}

}  // namespace cultivar
