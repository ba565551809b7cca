#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mutators/reply/edits.h"
#include "support/source/tokens.h"

namespace cultivar {

/// The parts of a model's reply. The views point into it.
struct ReplyParts {
  std::string_view idea;                 ///< What the last `IDEA:` line says.
  std::string_view skill;                ///< Likewise.
  std::optional<std::string> last_code;  ///< Whatever it defines.
  std::string_view first_sentence;       ///< The first line of prose that does not introduce code.
  std::optional<std::string> file;       ///< The last code that defines `run`.
  std::vector<Edit> edits;
  bool file_is_last = false;    ///< No edit follows the file.
  bool malformed_edit = false;  ///< A block's three markers are not all there, once and in order.
  bool unclosed = false;  ///< The reply ends within an edit, or within a fence's unfinished code.
};

/// Edits count inside code fences too, where models like to put them. A sound fence is taken byte
/// for byte. Where one is missing, misplaced or nested, the code is found by its form, and code
/// with no fence near it counts only in a reply that has nothing better.
ReplyParts parts_of_reply(std::string_view reply, Syntax syntax);

}  // namespace cultivar
