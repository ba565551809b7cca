#pragma once

#include <optional>
#include <string>

#include "population/search.h"

namespace cultivar {

/// Ends a conclusion that is an agent's own word, and not the judge's.
constexpr std::string_view kAgentsNote = " [an agent's note]";

/// Why the attempt's latest try gave no working kernel. Empty if it did, or if that is not known
/// yet.
std::optional<std::string> failure_of(const Search& search, const Attempt& attempt);
/// "wrong: y[0] is 0 but should be 1"
std::string failure_text(const VariantState& failed);

/// What came of an attempt that has run its course, as things stand now.
std::string result_of(const Search& search, const Attempt& attempt);

/// What an attempt that has run its course tells other islands. The model supplies the idea, and
/// the judge every number.
Record<Conclusion> conclude(const Search& search, Attempt attempt);

}  // namespace cultivar
