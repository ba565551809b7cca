#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

/// One SEARCH/REPLACE block, as lines.
struct Edit {
  std::vector<std::string_view> search;
  std::vector<std::string_view> replacement;
};

/// The source after each edit in turn. An edit must match one place: as whole lines, failing that
/// as whole lines whatever their indentation and trailing space, failing that as part of a line.
/// Throws InputError, quoting the edit and the lines that are most like it.
std::string apply_edits(std::string_view source, const std::vector<Edit>& edits);

}  // namespace cultivar
