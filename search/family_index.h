#pragma once

#include <functional>

#include "population/search.h"

namespace cultivar {

/// The families that meet a test, at a cost that does not grow with the search. The test may look
/// only at its family, and at what changes in a full refresh.
class FamilyIndex {
 public:
  FamilyIndex(const Search& search, std::function<bool(const Family&)> test)
      : search_{search}, test_{std::move(test)} {}

  /// Oldest first.
  const std::map<VariantId, const Family*>& families() {
    if (std::exchange(full_refreshes_, search_.full_refreshes) != search_.full_refreshes) {
      for (const auto& [id, family] : search_.families) sort_in(family);
      read_ = search_.touched.size();
    }
    for (; read_ < search_.touched.size(); ++read_)
      sort_in(search_.families.at(search_.touched[read_]));
    return listed_;
  }

 private:
  void sort_in(const Family& family) {
    if (test_(family)) {
      listed_.try_emplace(family.id(), &family);
    } else {
      listed_.erase(family.id());
    }
  }

  const Search& search_;
  std::function<bool(const Family&)> test_;
  std::map<VariantId, const Family*> listed_;
  std::size_t full_refreshes_ = 0;
  std::size_t read_ = 0;
};

}  // namespace cultivar
