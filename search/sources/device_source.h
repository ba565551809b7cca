#pragma once

#include "search/evaluations.h"
#include "search/work_source.h"

namespace cultivar {

/// A source of evaluate jobs.
class DeviceSource : public WorkSource {
 public:
  /// `kind` starts the ids of its jobs. It is empty for a source that only makes variants, whose
  /// jobs are then screens like any other.
  DeviceSource(SearchContext& context, std::string_view kind) : WorkSource{context}, kind_{kind} {}

  [[nodiscard]] bool needs_device() const final { return true; }
  [[nodiscard]] bool fills_spare_time() const final { return kind_.empty(); }
  std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) override;
  [[nodiscard]] bool owns(std::string_view job) const final {
    return !kind_.empty() && job.starts_with(kind_);
  }
  ResultOutcome finish(Result::Reader result) final;
  std::optional<std::string> give_up(const std::string& job, const std::string& reason) final;

 protected:
  /// `details` follow its kind.
  [[nodiscard]] std::string job_id(const std::string& details) const;

  /// What it asks of a sound result, beyond what all do.
  [[nodiscard]] virtual bool accepts(Evaluation::Reader /*evaluation*/) const { return true; }
  virtual void after_recording(Evaluation::Reader /*evaluation*/) {}
  /// By default, it records an empty profile, or else quarantines the first contender.
  virtual std::string abandon(const DeviceWork& work, const std::string& reason);

 private:
  std::string_view kind_;
};

}  // namespace cultivar
