#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cultivar {

enum class Syntax { c, python };

struct Token {
  enum class Kind { word, number, quoted, symbol, comment, line_end };

  Kind kind;
  std::string_view text;  ///< Points into the source.

  bool operator==(std::string_view spelling) const { return text == spelling; }
};

/// Splits any bytes into tokens. Only spacing and escaped line ends are left out.
std::vector<Token> tokens_of(std::string_view source, Syntax syntax);

bool is_word_character(char c);

/// The value of a signed integer or boolean literal, as C++ or Python spells it.
std::optional<std::int64_t> integer_literal(std::string_view text);

/// As integer_literal, and floating-point literals too.
std::optional<double> number_literal(std::string_view text);

}  // namespace cultivar
