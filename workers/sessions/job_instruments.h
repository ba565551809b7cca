#pragma once

#include <optional>
#include <string>

#include "workers/broker_line.h"
#include "workers/sessions/inspector.h"

namespace cultivar {

/// The instruments of the model that holds one propose job. A build is done on this host, and the
/// rest by the search. Functions throw InputError in words for that model, and Unavailable.
class JobInstruments {
 public:
  JobInstruments(Task::Reader task, Job::Reader job, Inspector& inspector, const BrokerLine& broker)
      : task_{task}, job_{job}, inspector_{inspector}, broker_{broker} {}

  [[nodiscard]] Task::Reader task() const { return task_; }
  [[nodiscard]] Job::Reader job() const { return job_; }
  [[nodiscard]] ProposeJob::Reader request() const { return job_.getPropose(); }
  [[nodiscard]] const std::stop_token& stop() const { return broker_.stop(); }

  [[nodiscard]] Record<BuildReport> build(Instrument instrument, Kernel::Reader kernel) const;
  /// These two return at once. The search may be closed, and then it does not have the kernel.
  [[nodiscard]] Record<SessionReport> submit(Instrument instrument, Kernel::Reader kernel,
                                             const std::string& idea) const;
  [[nodiscard]] Record<SessionReport> standings() const;

  /// Answers a tool's call. What is not complete after `patience` is told as it stands.
  [[nodiscard]] std::string use(Instrument instrument, const std::string& code,
                                const std::string& idea, Seconds patience) const;

 private:
  [[nodiscard]] Record<TryRequest> blank_request() const;

  Task::Reader task_;
  Job::Reader job_;
  Inspector& inspector_;
  const BrokerLine& broker_;
};

/// The try that has this identity, `complete` once it has all that the instrument gives.
/// Empty if the search has yet to be asked for that.
std::optional<Record<TryReport>> report_on(SessionReport::Reader session, Instrument instrument,
                                           std::string_view identity);

}  // namespace cultivar
