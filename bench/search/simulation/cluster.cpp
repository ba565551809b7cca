#include "bench/search/simulation/cluster.h"

#include <algorithm>

#include "mutators/reply/reply.h"
#include "protocol/fields.h"

namespace cultivar {

void SimulatedCluster::join(const std::string& worker, unsigned slots,
                            const std::string& device_class,
                            const std::vector<std::string>& models) {
  workers_[worker] = Record<Offer>::build([&](Offer::Builder offer) {
    offer.setWorker(worker);
    offer.getDevice().setDeviceClass(device_class);
    offer.setEvaluateSlots(slots);
    fill(offer.initModels(models.size()), models);
    offer.setProposeSlots(slots);
  });
  advance(Seconds{0});
}

void SimulatedCluster::change(const std::string& worker,
                              const std::function<void(Offer::Builder)>& how) {
  workers_.at(worker) = workers_.at(worker).with(how);
}

void SimulatedCluster::kill(const std::string& worker) {
  workers_.erase(worker);
  std::erase_if(jobs, [&](const Delivery& delivery) { return delivery.worker == worker; });
}

void SimulatedCluster::restart_broker() {
  core_.emplace(Population::replay(*this), BrokerSettings::Reader{}, 7);
}

void SimulatedCluster::advance(Seconds elapsed) {
  now_ += elapsed;
  for (const auto& worker : workers_) {
    std::vector<Record<Offer::Held>> holding;
    for (const Delivery& delivery : jobs) {
      if (delivery.worker != worker.first) continue;
      holding.push_back(Record<Offer::Held>::build([&](Offer::Held::Builder held) {
        held.setJob(delivery.job->getId());
        held.setSearch(delivery.job->getSearch());
        held.setProposes(delivery.job->isPropose());
      }));
    }
    const auto offer = worker.second.with(
        [&](Offer::Builder beat) { fill(beat.initHolding(holding.size()), holding); });
    tell(worker.first, [&](ToBroker::Builder message) { message.setOffer(*offer); });
  }
  Actions actions = core_->settle(now_);
  if (std::exchange(crashes_before_storing, false)) return restart_broker();
  log_.insert(log_.end(), actions.batch.entries.begin(), actions.batch.entries.end());
  blobs_.merge(actions.batch.blobs);
  notes.insert(notes.end(), actions.notes.begin(), actions.notes.end());
  for (const auto& [peer, body] : actions.messages) {
    if (body->isJob() && workers_.contains(peer))
      jobs.push_back({peer, Record<Job>{body->getJob()}});
    if (body->isRenewed() && workers_.contains(peer) &&
        body->getRenewed().getGoodCanary() > workers_.at(peer)->getGoodCanary()) {
      const std::uint64_t good = body->getRenewed().getGoodCanary();
      change(peer, [&](Offer::Builder offer) { offer.setGoodCanary(good); });
    }
    if (body->isAdhocCheck()) adhoc_checks.emplace_back(body->getAdhocCheck());
    if (body->isSession()) session = Record<SessionReport>{body->getSession()};
    if (body->isAcknowledged()) acknowledged.push_back(str(body->getAcknowledged()));
  }
}

void SimulatedCluster::tell(const std::string& peer,
                            const std::function<void(ToBroker::Builder)>& fill) {
  core_->hear(peer, *Record<ToBroker>::build(fill), now_);
}

SimulatedCluster::Delivery SimulatedCluster::take_job() {
  Delivery delivery = jobs.at(0);
  jobs.pop_front();
  return delivery;
}

Record<Result> SimulatedCluster::perform(const Delivery& delivery) const {
  const Job::Reader job = *delivery.job;
  return Record<Result>::build([&](Result::Builder result) {
    result.setJob(job.getId());
    result.setSearch(job.getSearch());
    if (job.isEvaluate()) {
      const auto contenders = job.getEvaluate().getContenders();
      Evaluation::Builder evaluation = result.initEvaluation();
      evaluation.setPurpose(job.getEvaluate().getPurpose());
      evaluation.setWorker(delivery.worker);
      evaluation.setDevice(workers_.at(delivery.worker)->getDevice());
      auto found = evaluation.initMeasurements(contenders.size());
      for (unsigned i = 0; i < found.size(); ++i) found[i].setVariant(contenders[i].getVariant());
      found[0].setAudited(job.getEvaluate().getScrutiny() != Scrutiny::NONE);
      device(job.getEvaluate(), evaluation);
      if (job.getEvaluate().getWithStalls()) found[0].getProfile().setWithStalls(true);
      evaluation.setCanary(workers_.at(delivery.worker)->getCanary().getSerial());
      evaluation.setCanaryUs(
          static_cast<float>(workers_.at(delivery.worker)->getCanary().getLatencyUs()));
      if (meddle) meddle(evaluation);
    } else if (const auto reply = model(job.getPropose())) {
      Completion::Builder completion = result.initProposed().getTranscript().getCompletion();
      completion.setText(*reply);
      completion.setIsMiddle(job.getPropose().getModel() == "fim:sim");
      if (*reply == kRefusal) {
        completion.setEnding(Completion::Ending::REFUSED);
      } else {
        completion.getUsage().setInputTokens(1000);
        completion.getUsage().setOutputTokens(500);
      }
      result.getProposed().getTranscript().setModel(job.getPropose().getModel());
      result.getProposed().setProposal(*read_reply(job.getPropose(), completion));
    } else {
      result.setDeferred("it is in the folder");
    }
  });
}

void SimulatedCluster::deliver(const std::string& worker, const Record<Result>& result) {
  tell(worker, [&](ToBroker::Builder message) { message.setResult(*result); });
  advance(Seconds{0});
}

bool SimulatedCluster::do_next(Job::Which kind) {
  const auto next =
      std::ranges::find(jobs, kind, [](const Delivery& each) { return each.job->which(); });
  if (next == jobs.end()) return false;
  const Delivery delivery = std::move(*next);
  jobs.erase(next);
  deliver(delivery.worker, perform(delivery));
  return true;
}

std::size_t SimulatedCluster::play_round(std::size_t most_replies) {
  const auto evaluate_all = [this] {
    advance(Seconds{1});
    while (do_next(Job::EVALUATE)) {
    }
  };
  evaluate_all();
  const std::size_t replies = std::min(jobs.size(), most_replies);
  for (std::size_t i = 0; i < replies; ++i) do_next(Job::PROPOSE);
  evaluate_all();
  return replies;
}

std::vector<Record<Entry>> SimulatedCluster::entries(std::uint64_t from) {
  return {log_.begin() + static_cast<std::ptrdiff_t>(from), log_.end()};
}

}  // namespace cultivar
