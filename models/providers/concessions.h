#pragma once

#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "models/providers/dialect.h"
#include "models/providers/provider_json.h"

namespace cultivar {

/// How requests must differ from the usual for one server to take them, learned from its errors.
/// No concession removes or raises the token cap.
class Concessions {
 public:
  explicit Concessions(const Dialect& dialect) : takes_either_cap_{&dialect == &kChat} {}

  [[nodiscard]] wire::Json applied_to(wire::Json request) const;

  /// Gives way on what the body of an error holds against `sent`. False if nothing would help.
  bool make_for(const wire::Json& sent, std::string_view refusal);

  /// Keeps those that got a reply, less any that was for that prompt alone. Returns what the user
  /// should hear of the new ones, as clauses about the server.
  std::vector<std::string> adopt(const Concessions& proven);

 private:
  static constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();

  bool concede_cap(const wire::Json& sent, std::string_view words);
  bool drop_parameter(const wire::Json& sent, std::string_view words);

  bool takes_either_cap_;
  bool renames_cap_ = false;
  std::uint64_t model_cap_ = kNoLimit;
  std::uint64_t prompt_cap_ = kNoLimit;  ///< What the context has left after this prompt.
  std::set<std::size_t> dropped_;        ///< Rows of the table of optional parameters.
};

}  // namespace cultivar
