#pragma once

#include <map>

#include "broker/genomes.h"

namespace cultivar {

/// Brings a search what the searches of its task on other classes of device have found. Whatever
/// the log shows that it has is passed over, so none of this is stored.
class Kinship {
 public:
  Kinship(Journal& journal, Genomes& genomes)
      : journal_{journal}, search_{journal.search()}, genomes_{genomes} {}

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
  Genomes& genomes_;
  std::map<SearchId, Taken> taken_;
};

}  // namespace cultivar
