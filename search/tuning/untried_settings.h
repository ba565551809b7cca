#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "mutators/identity.h"
#include "mutators/tuning/tuner.h"
#include "population/search.h"

namespace cultivar {

/// Finds settings that neither one family nor any twin of it has tried. No cost of it grows with
/// the family.
class UntriedSettings {
 public:
  struct Choice {
    Setting setting;
    std::string identity;
  };

  UntriedSettings(const Search& search, const Family& family, const KnobSpace& space)
      : search_{search}, family_{family}, space_{space}, identities_{*family.kernel, space} {}

  /// One that is bred quickly, and stays the same until it is tried. Empty once none is left.
  const std::optional<Choice>& spare(std::uint64_t seed);

  /// The most promising, for the objective or for one workload.
  std::optional<Choice> guided(std::optional<std::size_t> workload, std::uint64_t seed);

 private:
  [[nodiscard]] Restriction untried() const;
  [[nodiscard]] Setting setting_of(VariantId id) const;
  [[nodiscard]] VariantId good_member(std::uint64_t seed) const;
  [[nodiscard]] std::vector<Trial> history(std::optional<std::size_t> workload) const;
  void catch_up();
  /// Whether the search has that kernel, whose result this family then borrows.
  bool is_taken(const Choice& choice);

  const Search& search_;
  const Family& family_;
  const KnobSpace& space_;
  SettingIdentities identities_;
  std::unordered_set<std::size_t> tried_;  ///< Hashes of settings.
  std::size_t members_seen_ = 0;
  std::vector<std::pair<Setting, VariantId>> borrowed_;
  std::optional<Choice> spare_;
  bool exhausted_ = false;
};

}  // namespace cultivar
