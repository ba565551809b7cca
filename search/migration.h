#pragma once

#include <map>

#include "search/variant_sources.h"

namespace cultivar {

/// Brings a search what the searches of its task on other classes of device have found. Whatever
/// the log shows that it has is passed over, so none of this is stored.
class Migration {
 public:
  Migration(Journal& journal, VariantSources& variant_sources)
      : journal_{journal}, search_{journal.search()}, sources_{variant_sources} {}

  void take_conclusions(const Search& kin);
  /// Makes at most one candidate.
  void take_winner(const Search& kin);

 private:
  struct Taken {
    std::size_t conclusions = 0;
    VariantId winner = kNoVariant;
  };

  Journal& journal_;
  const Search& search_;
  VariantSources& sources_;
  std::map<SearchId, Taken> taken_;
};

}  // namespace cultivar
