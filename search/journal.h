#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "population/ledger.h"
#include "support/clock.h"

namespace cultivar {

/// Writes one search's entries to the log, stamped with its clock.
class Journal {
 public:
  Journal(Ledger& ledger, SearchId id)
      : ledger_{ledger}, search_{ledger.population().search(id)}, seconds_{search_.seconds} {}

  [[nodiscard]] const Search& search() const { return search_; }

  [[nodiscard]] const Population& population() const { return ledger_.population(); }

  /// How long the search has run. It is ahead of the log by a minute at most.
  [[nodiscard]] double seconds() const { return seconds_; }
  void pass_time(Seconds elapsed);

  void record(const std::function<void(Entry::Builder)>& fill);
  /// Records the search's state, unless that and its reason are unchanged.
  void set_state(State state, const std::string& reason, bool bad_input = false);
  /// How many entries it has recorded.
  [[nodiscard]] std::size_t version() const { return version_; }

  template <typename T>
  std::string keep(const Record<T>& blob) {
    return ledger_.keep(blob);
  }

  [[nodiscard]] VariantId next_variant_id() const { return ledger_.population().next_variant_id(); }

  /// A job's id: a file name that no other search uses, and that a restarted broker gives again.
  [[nodiscard]] std::string job_id(std::string_view what) const;

  /// A seed for the search's next random choice. It depends only on the log.
  [[nodiscard]] std::uint64_t seed() const;

 private:
  Ledger& ledger_;
  const Search& search_;
  double seconds_;
  std::size_t version_ = 0;
  mutable std::pair<std::uint32_t, std::string> prefix_;  ///< Of job ids, for that salt.
};

}  // namespace cultivar
