#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/wire.capnp.h"
#include "search/search_context.h"

namespace cultivar {

/// Room for one job on a worker.
struct WorkerSlot {
  Instant now;
  bool takes_suspects;  ///< A worker holds one at a time, so that its death points to that one.
  const std::vector<std::string>* models = nullptr;  ///< Those that it has. Null for its device.
  bool is_for_urgent_work = false;
};

/// What came of a job's result.
struct ResultOutcome {
  enum Kind { recorded, unwanted, unsound };

  Kind kind;
  std::optional<std::string> news;  ///< For the user.
};

/// One kind of work that a search does. Most derive from DeviceSource or ModelSource, and say only
/// what is due. search/sources/sources.cpp lists them.
class WorkSource {
 public:
  using Take = std::function<bool(const Work&)>;

  explicit WorkSource(SearchContext& context) : context_{context}, search_{context.search} {}
  WorkSource(const WorkSource&) = delete;
  WorkSource& operator=(const WorkSource&) = delete;
  virtual ~WorkSource() = default;

  [[nodiscard]] virtual bool needs_device() const = 0;
  /// Whether its work is to make more variants for a device, which can wait for urgent work.
  [[nodiscard]] virtual bool fills_spare_time() const { return false; }
  /// Offers due work, best first, until `take` returns true, and says whether it did. Work that is
  /// out with a worker is still due. It records nothing.
  virtual bool due(Phase phase, const Take& take) = 0;
  /// Records any new variant or reservation, then writes the job. Empty if it cannot use the slot.
  virtual std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) = 0;

  /// Decides by the id alone, less its search's prefix, because results outlive a broker.
  [[nodiscard]] virtual bool owns(std::string_view job) const = 0;
  virtual ResultOutcome finish(Result::Reader result) = 0;
  /// The job keeps failing, or kills its workers. Returns words for the user.
  virtual std::optional<std::string> give_up(const std::string& job, const std::string& reason) = 0;

 protected:
  SearchContext& context_;
  const Search& search_;
};

using WorkSources = std::vector<std::unique_ptr<WorkSource>>;

/// All of them, in the order in which they are asked.
WorkSources work_sources_for(SearchContext& context);

}  // namespace cultivar
