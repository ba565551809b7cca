#pragma once

#include <memory>
#include <vector>

#include "app/service.h"
#include "app/submissions.h"

namespace cultivar {

/// How a local run ended.
struct RunOutcome {
  std::unique_ptr<Service> service;  ///< Its workers have left, and its store is well.
  std::vector<SearchId> searches;
  Submissions given;
};

/// Searches with a broker and workers on this host, until all searches end or the user interrupts.
/// With no task, it resumes those in the store.
RunOutcome run_locally(const SearchRequest& request, const Location& location,
                       const HostSetup& host, const Serving& serving);

}  // namespace cultivar
