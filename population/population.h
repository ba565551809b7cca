#pragma once

#include <deque>
#include <ranges>
#include <string>
#include <vector>

#include "population/search.h"

namespace cultivar {

/// Somewhere that the log and its blobs can be read from. Both functions throw Unavailable.
class Archive {
 public:
  virtual ~Archive() = default;

  /// Some entries, starting with the one at this position. Empty at the log's end.
  virtual std::vector<Record<Entry>> entries(std::uint64_t from) = 0;
  virtual std::string blob(const std::string& hash) = 0;
};

/// Everything that is known: a fold over the log.
class Population {
 public:
  static Population replay(Archive& archive);

  void apply(Entry::Reader entry, const BlobReader& blobs);

  /// In order of their ids, which start at 1. References to them stay valid.
  [[nodiscard]] const std::deque<Search>& all_searches() const { return searches_; }
  /// Those of them that have not been removed.
  [[nodiscard]] auto searches() const {
    return searches_ | std::views::filter([](const Search& each) { return !each.is_removed; });
  }
  [[nodiscard]] const Search& search(SearchId id) const { return searches_.at(id - 1); }

  [[nodiscard]] VariantId next_variant_id() const { return last_variant_ + 1; }

 private:
  std::deque<Search> searches_;
  VariantId last_variant_ = kNoVariant;
};

}  // namespace cultivar
