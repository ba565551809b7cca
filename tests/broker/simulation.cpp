#include "tests/broker/simulation.h"

#include <gtest/gtest.h>

#include "protocol/fields.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

constexpr double kReferenceUs = 1000;

void measure(Measurement::Builder found, Contender::Reader contender, Purpose purpose) {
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
        (has("shortcut") && found.getAudited())) {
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

Simulation::Simulation() {
  device = [](EvaluateJob::Reader job, Evaluation::Builder evaluation) {
    for (unsigned i = 0; const Contender::Reader contender : job.getContenders())
      measure(evaluation.getMeasurements()[i++], contender, job.getPurpose());
  };
}

void Simulation::submit(const std::vector<std::string>& starts,
                        const std::vector<std::string>& settings,
                        const std::function<void(Submission::Builder)>& more) {
  std::vector<std::string> all = usual_settings;
  all.insert(all.end(), settings.begin(), settings.end());
  core().submit(*Record<Submission>::build([&](Submission::Builder submission) {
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

void Simulation::read_canary(const std::string& worker, double latency_us) {
  change(worker, [&](Offer::Builder offer) {
    Canary::Builder reading = offer.initCanary();
    reading.setSerial(++readings_);
    std::isnan(latency_us) ? reading.setFailure("y[0] is off") : reading.setLatencyUs(latency_us);
  });
  advance(Seconds{0});
}

bool Simulation::is_running() const {
  return std::ranges::any_of(core().population().searches(), [](const Search& each) {
    return each.standing->getState() == State::RUNNING;
  });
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
  for (const Record<Entry>& entry : log()) {
    if (!entry->isAsked()) continue;
    operators.push_back(
        Record<ProposeJob>::parse(stored(str(entry->getAsked().getRequest())))->getOperator());
  }
  return operators;
}

std::string Simulation::log_bytes() const {
  std::string bytes;
  for (const Record<Entry>& entry : log()) bytes += entry.bytes();
  return bytes;
}

}  // namespace cultivar
