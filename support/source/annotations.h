#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What single lines of C++ or Python say about knobs. Every view points into the line.
namespace cultivar {

/// A `knob:` or `require:` clause of a comment.
struct Annotation {
  enum class Kind { knob, require };

  Kind kind;
  std::string_view body;
  bool opens_comment;
};

/// The annotations of a comment, given with its marker. A semicolon or a further marker starts a
/// new clause.
std::vector<Annotation> annotations_in(std::string_view comment);

/// `NAME = VALUE` or `#define NAME VALUE`.
struct Assignment {
  std::string_view name;
  std::string_view value;  ///< Less any parentheses around a lone literal.
};

struct SourceLine {
  std::vector<Assignment> definitions;
  std::vector<Annotation> annotations;  ///< None on a line that is commented out.
  bool has_code = false;
};

SourceLine read_source_line(std::string_view line);

/// The literals that a `knob:` annotation lists, less any remark after them. Throws InputError.
std::vector<std::string_view> listed_values(std::string_view body);

/// The constants whose comment looks meant as a knob's but is not read as one: `// Knobs = 4 8`.
std::vector<std::string_view> misspelt_knobs_in(std::string_view source);

/// Rewords each annotation as a plain comment, and changes nothing else.
std::string without_annotations(std::string_view source);

}  // namespace cultivar
