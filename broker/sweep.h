#pragma once

#include <map>
#include <optional>

#include "broker/genomes.h"
#include "broker/journal.h"

namespace cultivar {

/// Decides which family's knobs to try next, and when a family has had its share.
class Sweep {
 public:
  Sweep(Journal& journal, Genomes& genomes)
      : journal_{journal}, search_{journal.search()}, genomes_{genomes} {}

  /// Whether the family has had its trials, so that its best may duel and breed.
  bool is_tuned(const Family& family);

  /// The family that most deserves another trial, or null. Once every family has had its share,
  /// spare device time goes to the champion's, and with no model to all of them.
  const Family* neediest();

  /// Whether a trial's screen may leave workloads out: not once it may be aiming at one of them.
  [[nodiscard]] bool may_be_sampled(const Member& member) const;

  /// Records the family's next trial. `neediest` has just returned it.
  VariantId add_trial(const Family& family);

 private:
  struct Suggestion {
    std::size_t members = 0;  ///< How large the family was when it was made.
    unsigned judged = 0;
    std::optional<Setting> setting;
    std::vector<std::pair<Setting, VariantId>> borrowed;  ///< What other families have tried.
  };

  [[nodiscard]] std::size_t share_of(const Family& family) const;
  /// Past its share, two in three of a family's trials aim at one workload, for a splice to use.
  [[nodiscard]] std::optional<std::size_t> workload_in_focus(const Family& family) const;
  std::string identity_with(const Family& family, const Setting& setting);
  const std::optional<Setting>& suggestion_for(const Family& family);

  Journal& journal_;
  const Search& search_;
  Genomes& genomes_;
  std::map<VariantId, Suggestion> suggestions_;
};

}  // namespace cultivar
