#pragma once

#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tests/broker/simulation.h"

namespace cultivar {

inline auto candidates(std::uint64_t most) {
  return [most](Submission::Builder submission) { submission.getBudget().setCandidates(most); };
}

class Searching : public testing::Test {
 protected:
  Searching() { cluster_.join("only", 4); }

  /// The model gives these replies in turn, then defers. Each job is kept.
  void script(const std::vector<std::string>& replies) {
    cluster_.model = [this, replies](ProposeJob::Reader job) -> std::optional<std::string> {
      if (asked_.size() == replies.size()) return std::nullopt;
      asked_.emplace_back(job);
      return replies[asked_.size() - 1];
    };
  }

  [[nodiscard]] const Search& search() const { return cluster_.search(); }

  Simulation cluster_;
  std::vector<Record<ProposeJob>> asked_;
};

}  // namespace cultivar
