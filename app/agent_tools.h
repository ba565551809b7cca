#pragma once

#include <optional>
#include <string>

#include "app/local_workers.h"
#include "app/requests.h"
#include "mutators/prompt/tools.h"
#include "workers/agent_mailbox.h"

namespace cultivar {

/// What a coding agent can do as the model `mcp`. Each function returns words for that agent, or
/// throws an Error with them.
class AgentTools {
 public:
  AgentTools(Location location, const HostSetup& host);

  /// One part of the prompt of the job that it holds. For part 1, it waits for a job if need be.
  std::string take_job(std::size_t part);
  /// `code` is a whole file, or edits to the job's first parent.
  std::string check_kernel(const std::string& code);
  /// It waits for the device only as long as a client does, and says so if more is due.
  std::string use(const InstrumentTool& tool, const std::string& code, const std::string& idea,
                  std::size_t part);
  std::string submit_kernel(const std::string& idea, const std::string& skill,
                            const std::string& code);

 private:
  [[nodiscard]] Endpoint broker() const;
  [[nodiscard]] AgentMailbox::Assignment held() const;

  Location location_;
  std::shared_ptr<Inspector> inspector_;
  std::shared_ptr<AgentMailbox> mailbox_ = std::make_shared<AgentMailbox>();
  std::string joined_;  ///< The address that the worker is at.
  std::optional<LocalWorkers> worker_;
  bool has_job_ = false;
};

}  // namespace cultivar
