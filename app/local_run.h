#pragma once

#include <functional>
#include <vector>

#include "app/service.h"
#include "app/submissions.h"

namespace cultivar {

/// How a local run ended. It is valid during the call that it is given to.
struct RunOutcome {
  Service& service;
  const std::vector<SearchId>& searches;
  const Submissions& given;
};

/// Searches with a broker and workers on this host, until all searches end or the user interrupts.
/// With no task, it resumes those in the store.
void run_locally(const SearchRequest& request, const Location& location, const HostSetup& host,
                 const Serving& serving, const std::function<void(const RunOutcome&)>& report);

}  // namespace cultivar
