#include "broker/worker_messages.h"

namespace cultivar {
namespace {

/// How long a worker gets none of a search's jobs, after a fault that will not pass and one that
/// may.
constexpr Seconds kRestFromLack{600};
constexpr Seconds kRestFromFault{60};
/// A search that has never worked is at fault itself, once so many workers have said so.
constexpr std::size_t kMostTried = 32;

/// A kernel that has passed did compile, so its failing to is the worker's fault.
std::optional<Record<Result>> hidden_fault(const Search& search, Result::Reader result) {
  for (const Measurement::Reader found : result.getEvaluation().getMeasurements()) {
    const VariantId id = found.getVariant();
    if (found.getVerdict() != Verdict::COMPILE_ERROR || !search.members.contains(id) ||
        !search.members.at(id).passed()) {
      continue;
    }
    return Record<Result>{result}.with([&](Result::Builder changed) {
      changed.initFault().setReason(
          fmt::format("#{} compiled before, and now does not: {}", id, found.getReason()));
    });
  }
  return std::nullopt;
}

/// The best reading behind the times that this device's would be compared with, or NaN.
double logged_canary_us(const SearchTable& searches, Device::Reader device) {
  double best = NAN;
  for (const LiveSearch& live : searches.all()) {
    const Search& search = live.search();
    if (search.is_active() && search.canary_us.contains(search.seat) && suits(device, search))
      best = std::fmin(best, search.canary_us.at(search.seat));
  }
  return best;
}

}  // namespace

void WorkerMessages::hear_offer(const std::string& peer, Offer::Reader offer, Instant now) {
  const WorkerState& worker = fleet_.registry.hear(peer, offer, now);
  if (worker.canary.is_new(offer.getCanary())) hear_canary(peer, worker);
  actions_.send(peer, [&](FromBroker::Builder reply) {
    Renewal::Builder renewal = reply.initRenewed();
    renewal.setLeaseSeconds(fleet_.lease.count());
    renewal.setGoodCanary(worker.canary.last_good());
    renewal.setDoubted(worker.canary.is_doubted());
  });
}

void WorkerMessages::hear_canary(const std::string& peer, const WorkerState& worker) {
  const bool was_benched = worker.canary.is_benched();
  const capnp::Text::Reader name = worker.offer->getWorker();
  if (fleet_.registry.read_canary(peer, logged_canary_us(searches_, worker.offer->getDevice()))) {
    actions_.tell(fmt::format("worker {} is benched, since {}", name, worker.canary.complaint()));
    const auto withdrawal = Record<Withdrawal>::build([&](Withdrawal::Builder built) {
      built.setWorker(name);
      built.setSinceCanary(worker.canary.last_good());
    });
    for (LiveSearch& live : searches_.all()) {
      if (view(worker.offer->getDevice().getDeviceClass()) == live.search().device_class)
        actions_.tell(live.withdraw(*withdrawal));
    }
  } else if (was_benched && !worker.canary.is_benched()) {
    actions_.tell(fmt::format("worker {} reads its canary well again, and is back at work", name));
  }
}

void WorkerMessages::hear_result(const std::string& peer, Result::Reader result, Instant now) {
  const std::string job = str(result.getJob());
  const std::optional<Lease> lease = fleet_.leases.release(fleet_.registry.find(peer), job);
  if (lease) meter_.note(*lease, result, now);
  if (const auto client = adhoc_checks_.finish(job)) {
    actions_.send(*client, [&](FromBroker::Builder reply) { reply.setAdhocCheck(result); });
  } else if (LiveSearch* live = searches_.find(result.getSearch())) {
    weigh_result(peer, *live, result, lease.has_value(), now);
  }
  actions_.send(peer, [&](FromBroker::Builder reply) { reply.setAcknowledged(job); });
}

void WorkerMessages::weigh_result(const std::string& peer, LiveSearch& live, Result::Reader result,
                                  bool leased, Instant now) {
  const Search& search = live.search();
  const WorkerState* worker = fleet_.registry.find(peer);
  const auto discard = [&] { actions_.tell(live.scheduler().lose(str(result.getJob()))); };
  if (worker != nullptr && result.isEvaluation()) {
    if (!worker->canary.trusts(result.getEvaluation())) return discard();
    dispatcher_.note_cost(*worker, search.id, Seconds{result.getEvaluation().getJudgeSeconds()});
  }
  if (const auto fault = result.isEvaluation() ? hidden_fault(search, result) : std::nullopt)
    return weigh_result(peer, live, **fault, leased, now);
  if (leased && result.isFault() && is_workers_own(peer, search, result, now)) return discard();
  actions_.tell(live.scheduler().accept(result, leased, now));
}

bool WorkerMessages::is_workers_own(const std::string& peer, const Search& search,
                                    Result::Reader result, Instant now) {
  const WorkerState& worker = *fleet_.registry.find(peer);
  const Fault::Reader fault = result.getFault();
  const bool proposes = search.open_questions.contains(str(result.getJob()));
  if (!proposes && worker.canary.is_benched()) return true;
  const Seconds rest = fault.getPermanent() ? kRestFromLack : kRestFromFault;
  const bool has_worked = proposes ? !search.answers.empty() : !search.seats.empty();
  // A passing fault is tried again elsewhere too, but it still counts against its job.
  if (!fleet_.registry.pass_over(peer, search, proposes, now + rest,
                                 has_worked ? SIZE_MAX : kMostTried) ||
      !fault.getPermanent()) {
    return false;
  }
  actions_.tell(fmt::format("{} goes to other workers than {}: {}", search.task->getName(),
                            worker.offer->getWorker(), fault.getReason()));
  return true;
}

void WorkerMessages::take_losses() {
  for (const LostJob& loss : fleet_.leases.take_losses()) {
    // Nothing counts an ad hoc check's losses, so it gets no second worker to kill.
    if (const auto client = loss.worker_died ? adhoc_checks_.finish(loss.job) : std::nullopt) {
      actions_.send(*client, [&](FromBroker::Builder reply) {
        reply.initAdhocCheck().initFault().setReason("the worker that held it died; try again");
      });
    } else if (LiveSearch* live = searches_.find(loss.search)) {
      actions_.tell(live->scheduler().lose(loss.job, loss.worker_died, most_deaths_));
    }
  }
}

}  // namespace cultivar
