// Many simulated workers in one process, for bench/search/broker.py. Each has a CURVE connection of
// its own and a heartbeat, and makes up a measurement from the values of a kernel's knobs.
//
//   cultivar-fleet ADDRESS KEY_FILE WORKERS SECONDS_PER_JOB
//
// It prints the count of acknowledged results at every 10,000, and runs until it is killed.

#include <sys/epoll.h>
#include <zmq.hpp>

#include <cmath>
#include <deque>
#include <functional>
#include <iostream>
#include <map>

#include "protocol/fields.h"
#include "protocol/record.h"
#include "protocol/socket.h"
#include "protocol/validation.h"
#include "protocol/wire.capnp.h"
#include "support/split_mix.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr unsigned kWorkloads = 14;
constexpr unsigned kSlots = 4;
constexpr std::uint64_t kReportEvery = 10'000;

double fraction(SplitMix& random) { return static_cast<double>(random() >> 11) / 0x1p53; }

/// Each search's small and large workloads have their own best value for each knob.
std::array<double, 2> slowness_of(std::string_view source, std::uint32_t search) {
  std::array<double, 2> slowness{1, 1};
  SplitMix landscape{search};
  for (auto at = source.find("// knob"); at != std::string_view::npos;
       at = source.find("// knob", at + 1)) {
    const double value = std::log2(1 + std::strtod(&source[source.rfind('=', at) + 1], nullptr));
    for (double& each : slowness) each *= 1 + (0.02 * std::abs(value - (7 * fraction(landscape))));
  }
  return slowness;
}

void measure(Measurement::Builder found, Job::Reader job, Contender::Reader contender,
             SplitMix& random) {
  const bool is_screen = job.getEvaluate().getPurpose() == Purpose::SCREEN;
  const std::array<double, 2> slowness =
      contender.hasKernel() ? slowness_of(source_of(contender.getKernel()), job.getSearch())
                            : std::array<double, 2>{3, 3};
  double logarithms = 0;
  for (unsigned i = 0; Timing::Builder timing : found.initWorkloads(kWorkloads)) {
    timing.setLatencyUs((i + 2) * slowness.at(2 * i / kWorkloads) *
                        (1 + (0.01 * fraction(random))));
    timing.setSamples(5);
    timing.setNoise(static_cast<float>(0.01 * fraction(random)));
    logarithms += std::log(timing.getLatencyUs());
    ++i;
  }
  found.setVariant(contender.getVariant());
  found.setVerdict(Verdict::PASS);
  found.setLatencyUs(std::exp(logarithms / kWorkloads));
  auto rounds = found.initRoundsUs(is_screen ? 1 : 8);
  for (unsigned i = 0; i < rounds.size(); ++i)
    rounds.set(i, found.getLatencyUs() * (1 + (0.002 * fraction(random))));
}

void describe(Device::Builder device) {
  device.setTarget(Target::CUDA);
  device.setName("NVIDIA H100 80GB HBM3");
  device.setDeviceClass("h100-80gb-hbm3");
  device.setArchitecture("sm_90a");
  device.setDetails(std::string(240, '.'));
  device.setFingerprint("driver 580.95.05, rated at 1980/2619 MHz; nvcc 13.0.88; judge 0.1.0");
}

struct VariantState {
  std::string name;
  zmq::socket_t socket;
  std::map<std::string, std::uint32_t> holding;  ///< The search of each job.
  Instant free_at;
};

class Crowd {
 public:
  Crowd(const std::string& address, const std::string& key, unsigned size, Seconds job_time)
      : job_time_{job_time} {
    context_.set(zmq::ctxopt::max_sockets, static_cast<int>(size) + 1);
    for (unsigned i = 0; i < size; ++i) {
      VariantState& member =
          members_.emplace_back(VariantState{fmt::format("gpu-node-{:04}:123456/{}", i / 8, i % 8),
                                             {context_, zmq::socket_type::dealer}});
      const std::string own = make_key();
      member.socket.set(zmq::sockopt::curve_serverkey, public_half(key));
      member.socket.set(zmq::sockopt::curve_publickey, public_half(own));
      member.socket.set(zmq::sockopt::curve_secretkey, own);
      member.socket.connect(address);
      epoll_event event{.events = EPOLLIN, .data = {.u32 = i}};
      epoll_ctl(poller_.get(), EPOLL_CTL_ADD, member.socket.get(zmq::sockopt::fd), &event);
    }
  }

  void run() {
    std::vector<epoll_event> ready(members_.size());
    const Instant started = now();
    for (std::size_t beats = 0;;) {
      const int count = epoll_wait(poller_.get(), ready.data(), static_cast<int>(ready.size()), 5);
      for (int i = 0; i < count; ++i) listen(members_[ready[i].data.u32]);
      for (; !due_.empty() && due_.begin()->first <= now(); due_.erase(due_.begin())) {
        const auto [member, message] = due_.begin()->second;
        answer(*member, message->getJob());
        listen(*member);
      }
      // Each beats once a second.
      for (; beats < (now() - started).count() * members_.size(); ++beats)
        beat(members_[beats % members_.size()]);
    }
  }

 private:
  /// ZeroMQ's descriptor signals only changes, so this follows every use of a socket.
  void listen(VariantState& member) {
    for (zmq::message_t frame; member.socket.recv(frame, zmq::recv_flags::dontwait);) {
      const auto message = Record<FromBroker>::parse(frame.to_string_view());
      if (message->isAcknowledged() && ++acknowledged_ % kReportEvery == 0)
        std::cout << acknowledged_ << '\n' << std::flush;
      if (!message->isJob()) continue;
      member.holding[str(message->getJob().getId())] = message->getJob().getSearch();
      member.free_at = std::max(member.free_at, now()) + job_time_;
      due_.emplace(member.free_at, std::pair{&member, message});
    }
  }

  void answer(VariantState& member, Job::Reader job) {
    member.holding.erase(str(job.getId()));
    send(member, [&](ToBroker::Builder message) {
      Result::Builder result = message.initResult();
      result.setJob(job.getId());
      result.setSearch(job.getSearch());
      Evaluation::Builder evaluation = result.initEvaluation();
      evaluation.setPurpose(job.getEvaluate().getPurpose());
      evaluation.setWorker(member.name);
      evaluation.setCanary(1'800'000'000'000);
      evaluation.setBuildSeconds(1.4F);
      evaluation.setJudgeSeconds(0.28F);
      evaluation.setKernelSeconds(0.01F);
      evaluation.setWaitSeconds(0.1F);
      describe(evaluation.initDevice());
      const auto contenders = job.getEvaluate().getContenders();
      auto found = evaluation.initMeasurements(contenders.size());
      for (unsigned i = 0; i < found.size(); ++i) measure(found[i], job, contenders[i], random_);
      found[0].setAudited(job.getEvaluate().getScrutiny() != Scrutiny::NONE);
    });
  }

  void beat(VariantState& member) {
    send(member, [&](ToBroker::Builder message) {
      Offer::Builder offer = message.initOffer();
      offer.setWorker(member.name);
      offer.setEvaluateSlots(kSlots);
      describe(offer.initDevice());
      auto holding = offer.initHolding(member.holding.size());
      for (unsigned i = 0; const auto& [job, search] : member.holding) {
        holding[i].setJob(job);
        holding[i++].setSearch(search);
      }
    });
    listen(member);
  }

  static void send(VariantState& member, const std::function<void(ToBroker::Builder)>& fill) {
    const std::string bytes = message_to_broker(fill).bytes();
    member.socket.send(zmq::buffer(bytes), zmq::send_flags::dontwait);
  }

  Seconds job_time_;
  zmq::context_t context_;
  Descriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  std::deque<VariantState> members_;
  std::multimap<Instant, std::pair<VariantState*, Record<FromBroker>>> due_;
  SplitMix random_{1};
  std::uint64_t acknowledged_ = 0;
};

}  // namespace
}  // namespace cultivar

int main(int count, char** arguments) {
  using namespace cultivar;
  try {
    if (count != 5)
      throw InputError{"usage: cultivar-fleet ADDRESS KEY_FILE WORKERS SECONDS_PER_JOB"};
    Crowd{arguments[1], read_key(arguments[2]), static_cast<unsigned>(std::stoul(arguments[3])),
          Seconds{std::stod(arguments[4])}}
        .run();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
