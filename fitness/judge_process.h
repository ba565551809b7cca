#pragma once

#include <functional>
#include <stop_token>

#include "protocol/channel.h"
#include "protocol/judge.capnp.h"
#include "support/process.h"

namespace cultivar {

/// Which device a judge is to own.
struct Seat {
  Target target;
  std::string selector;   ///< NAME=VALUE. Empty for the first device.
  unsigned siblings = 0;  ///< Other judges on this host.
};

class JudgeStuck : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// Is told how a job goes, for someone who waits on it.
struct JobObserver {
  std::function<void(std::string_view stage)> on_stage;
  /// After the first contender's first round, after all the rounds, and after its audit.
  std::function<void(Evaluation::Reader)> on_interim;
};

/// A worker's end of one judge. After any exception it is in no state to be asked again.
class JudgeProcess {
 public:
  /// Opens the device. Throws PermanentlyUnavailable if this host or build has no such target.
  JudgeProcess(const Seat& seat, bool sandboxed, WorkerSettings::Reader settings);
  JudgeProcess(const JudgeProcess&) = delete;
  JudgeProcess& operator=(const JudgeProcess&) = delete;
  ~JudgeProcess();

  [[nodiscard]] const Record<Device>& device() const { return device_; }
  /// A selector for each device that it can see, its own first.
  [[nodiscard]] const std::vector<std::string>& peers() const { return peers_; }
  [[nodiscard]] const Record<Admission>& admission() const { return admission_; }

  /// Throws what the judge threw, JudgeStuck if it falls silent, or Unavailable if it dies or
  /// `stop` is requested.
  Record<FromJudge> ask(const Record<ToJudge>& request, const std::stop_token& stop,
                        const JobObserver* observer = nullptr);
  /// Gives it an order that only prepares, unless it has one. Whatever goes wrong with that shows
  /// at the next `ask`.
  void prepare(const Record<ToJudge>& request);

 private:
  JudgeProcess(std::pair<Descriptor, Descriptor> ends, const std::string& selector);
  Record<FromJudge> await_answer(const std::stop_token& stop, const JobObserver* observer);

  Channel channel_;
  Process process_;
  Record<Device> device_;
  std::vector<std::string> peers_;
  Record<Admission> admission_;
  bool is_preparing_ = false;
};

}  // namespace cultivar
