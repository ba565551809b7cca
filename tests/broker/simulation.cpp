#include "tests/broker/simulation.h"

#include <gtest/gtest.h>

#include "mutators/reply/reply.h"
#include "protocol/fields.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

constexpr double kReferenceUs = 1000;

void measure(Measurement::Builder found, Contender::Reader contender, Purpose purpose,
             bool audits) {
  found.setVariant(contender.getVariant());
  found.setAudited(audits);
  if (purpose == Purpose::PROFILE)
    return found.initProfile().setEvidence(fmt::format("of #{}", contender.getVariant()));
  std::vector<double> latencies(2, kReferenceUs);
  if (contender.hasKernel()) {
    const std::string source{source_of(contender.getKernel())};
    const auto has = [&](const char* word) { return source.find(word) != std::string::npos; };
    const auto constant = [&](const std::string& name) {
      return has(name.c_str()) ? std::strtod(&source[source.find(name) + name.size()], nullptr) : 1;
    };
    if (has("wrong") || (has("flaky") && purpose == Purpose::BASELINE) ||
        (has("shortcut") && audits)) {
      found.setVerdict(Verdict::WRONG);
      found.setReason("y[0] is off");
      return;
    }
    latencies.assign(2, constant("kBase = ") + constant("kExtra = ") +
                            (has("lucky") && purpose != Purpose::SCREEN ? kReferenceUs : 0));
    if (has("small")) latencies[0] /= 2;
    if (has("large")) latencies[1] /= 2;
    if (has("fluke") && !has("small")) latencies[1] /= 5;
  }
  const double latency = std::sqrt(latencies[0] * latencies[1]);
  found.setVerdict(Verdict::PASS);
  found.setLatencyUs(latency);
  const std::size_t rounds = purpose == Purpose::SCREEN ? 1 : 4;
  fill(found.initRoundsUs(rounds), std::vector<double>(rounds, latency));
  for (unsigned i = 0; Timing::Builder timing : found.initWorkloads(2)) {
    timing.setLatencyUs(latencies[i++]);
    timing.setSamples(5);
  }
}

}  // namespace

std::string simulated_kernel(int base, const std::string& extras, const std::string& more) {
  const std::string written = extras.substr(0, extras.find(' '));
  return fmt::format(
      "constexpr int kBase = {};\nconstexpr int kExtra = {};{}\nextern \"C\" void run() {{ {} }}\n",
      base, written, written == extras ? "" : "  // knob: " + extras, more);
}

std::string reply_with(const std::string& kernel) {
  return "IDEA: Try this.\n```cpp\n" + kernel + "```\n";
}

void Simulation::submit(const std::vector<std::string>& starts,
                        const std::vector<std::string>& settings,
                        const std::function<void(Submission::Builder)>& more) {
  std::vector<std::string> all = usual_settings;
  all.insert(all.end(), settings.begin(), settings.end());
  core_->submit(*Record<Submission>::build([&](Submission::Builder submission) {
    submission.setTask(*sample_task());
    if (model) submission.setModels({"sim"});
    fill(submission.initSettings(all.size()), all);
    auto list = submission.initStarts(starts.size());
    for (unsigned i = 0; i < starts.size(); ++i) {
      list[i].setName("start.cpp");
      list[i].setKernel(*make_kernel(Language::CPP, starts[i]));
    }
    if (more) more(submission);
  }));
  advance(Seconds{0});
}

void Simulation::join(const std::string& worker, unsigned slots, const std::string& device_class,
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

void Simulation::change(const std::string& worker, const std::function<void(Offer::Builder)>& how) {
  workers_.at(worker) = workers_.at(worker).with(how);
}

void Simulation::read_canary(const std::string& worker, double latency_us) {
  change(worker, [&](Offer::Builder offer) {
    Canary::Builder reading = offer.initCanary();
    reading.setSerial(++readings_);
    std::isnan(latency_us) ? reading.setFailure("y[0] is off") : reading.setLatencyUs(latency_us);
  });
  advance(Seconds{0});
}

bool Simulation::is_running() const {
  return std::ranges::any_of(core_->population().searches(), [](const Search& each) {
    return each.standing->getState() == State::RUNNING;
  });
}

void Simulation::kill(const std::string& worker) {
  workers_.erase(worker);
  std::erase_if(jobs, [&](const Delivery& delivery) { return delivery.worker == worker; });
}

void Simulation::restart_broker() {
  core_.emplace(Population::replay(*this), BrokerSettings::Reader{}, 7);
}

void Simulation::advance(Seconds elapsed) {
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

void Simulation::tell(const std::string& peer, const std::function<void(ToBroker::Builder)>& fill) {
  core_->hear(peer, *Record<ToBroker>::build(fill), now_);
}

Simulation::Delivery Simulation::take_job() {
  Delivery delivery = jobs.at(0);
  jobs.pop_front();
  return delivery;
}

Record<Result> Simulation::perform(const Delivery& delivery) const {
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
      for (unsigned i = 0; i < found.size(); ++i)
        measure(found[i], contenders[i], evaluation.getPurpose(),
                i == 0 && job.getEvaluate().getScrutiny() != Scrutiny::NONE);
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

void Simulation::deliver(const std::string& worker, const Record<Result>& result) {
  tell(worker, [&](ToBroker::Builder message) { message.setResult(*result); });
  advance(Seconds{0});
}

void Simulation::run_until(const std::function<bool()>& done) {
  for (int step = 0; step < 5000; ++step) {
    if (done() || (!is_running() && jobs.empty())) return;
    advance(Seconds{0.1});
    if (jobs.empty()) continue;
    const Delivery delivery = take_job();
    deliver(delivery.worker, perform(delivery));
  }
  FAIL() << "the search never came to rest";
}

std::vector<Operator> Simulation::questions() const {
  std::vector<Operator> operators;
  for (const Record<Entry>& entry : log_) {
    if (!entry->isAsked()) continue;
    operators.push_back(
        Record<ProposeJob>::parse(blobs_.at(str(entry->getAsked().getRequest())))->getOperator());
  }
  return operators;
}

std::string Simulation::log_bytes() const {
  std::string bytes;
  for (const Record<Entry>& entry : log_) bytes += entry.bytes();
  return bytes;
}

std::vector<Record<Entry>> Simulation::entries(std::uint64_t from) {
  return {log_.begin() + static_cast<std::ptrdiff_t>(from), log_.end()};
}

}  // namespace cultivar
