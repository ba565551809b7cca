#pragma once

#include <map>

#include "search/births.h"

namespace cultivar {

/// Brings a search what the searches of its task on other classes of device have found. Whatever
/// the log shows that it has is passed over, so none of this is stored.
class Migration {
 public:
  explicit Migration(Journal& journal) : journal_{journal}, search_{journal.search()} {}

  void take_conclusions(const Search& other);
  /// Makes at most one candidate.
  void take_winner(const Search& other);

 private:
  struct Taken {
    std::size_t conclusions = 0;
    VariantId winner = kNoVariant;
  };

  Journal& journal_;
  const Search& search_;
  std::map<SearchId, Taken> taken_;
};

}  // namespace cultivar
