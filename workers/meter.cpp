#include "workers/meter.h"

#include <algorithm>

#include "protocol/fields.h"

namespace cultivar {

void WorkerMeter::note_start(Job::Reader job) {
  const std::scoped_lock lock{mutex_};
  (job.isPropose() ? proposals_ : evaluations_).running[str(job.getId())] = now();
}

void WorkerMeter::note_end(Job::Reader job, Result::Reader result) {
  const std::scoped_lock lock{mutex_};
  Jobs& jobs = job.isPropose() ? proposals_ : evaluations_;
  jobs.running.erase(str(job.getId()));
  ++(result.isFault() ? jobs.faults : jobs.done);
  if (result.isEvaluation()) busy_seconds_ += result.getEvaluation().getJudgeSeconds();
}

void WorkerMeter::note_heartbeat(Canary::Reader canary, std::size_t unacknowledged) {
  const std::scoped_lock lock{mutex_};
  canary_us_ = canary.getLatencyUs();
  unacknowledged_ = unacknowledged;
}

void WorkerMeter::measure(MetricsPage& page) const {
  const std::scoped_lock lock{mutex_};
  const auto add_jobs = [&](const Jobs& jobs, const Label& kind) {
    const char* help = "Jobs that the worker has ended.";
    page.add("worker_jobs_total", help, jobs.done, {kind, {"status", "done"}});
    page.add("worker_jobs_total", help, jobs.faults, {kind, {"status", "fault"}});
    page.add("worker_running_jobs", "Jobs that it is on.", jobs.running.size(), {kind});
    Seconds oldest{0};
    for (const auto& [id, since] : jobs.running) oldest = std::max(oldest, now() - since);
    page.add("worker_oldest_job_age_seconds", "The longest that it has been on any of them.",
             oldest.count(), {kind});
  };
  add_jobs(evaluations_, {"kind", "evaluate"});
  add_jobs(proposals_, {"kind", "propose"});
  page.add("worker_busy_seconds_total", "Time that its judge spent on jobs.", busy_seconds_);
  page.add("worker_canary_latency_seconds", "Its latest canary's latency.", canary_us_ / 1e6);
  page.add("worker_unacknowledged_results", "Results that it keeps until a broker stores them.",
           unacknowledged_);
}

}  // namespace cultivar
