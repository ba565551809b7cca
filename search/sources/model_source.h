#pragma once

#include "search/work_source.h"

namespace cultivar {

/// A source of requests for models. A request is stored, with its reservation, before it goes out.
class ModelSource : public WorkSource {
 public:
  using WorkSource::WorkSource;

  [[nodiscard]] bool needs_device() const final { return false; }
  std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) override;
  /// Requests are numbered, and every source records their replies alike.
  [[nodiscard]] bool owns(std::string_view job) const final {
    return job.find_first_not_of("0123456789") == std::string_view::npos;
  }
  ResultOutcome finish(Result::Reader result) final;
  std::optional<std::string> give_up(const std::string& job, const std::string& reason) final;

 protected:
  /// Whether the budgets and the brakes allow a new request, and a prompt can be written.
  bool may_ask(Phase phase);
  /// Whether a model that can only infill could take it.
  bool can_infill(const ModelWork& work);
  /// An open question, as a job for this model.
  Record<Job> propose_job(const std::string& id, const std::string& model);

 private:
  std::optional<std::string> model_for(const ModelWork& work, std::vector<std::string> usable);
};

}  // namespace cultivar
