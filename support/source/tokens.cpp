#include "support/source/tokens.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The length of `text` up to and including `closer`, or all of it.
std::size_t length_through(std::string_view text, std::string_view closer, std::size_t from) {
  const std::size_t at = text.find(closer, from);
  return at == kNowhere ? text.size() : at + closer.size();
}

std::size_t line_comment_length(std::string_view text, Syntax syntax) {
  std::size_t end = text.find('\n');
  while (syntax == Syntax::c && end != kNowhere && text[end - 1] == '\\') {
    end = text.find('\n', end + 1);
  }
  return std::min(end, text.size());
}

/// A stray quote reaches no further than its line.
std::size_t quoted_length(std::string_view text, Syntax syntax) {
  const bool triple =
      syntax == Syntax::python && (text.starts_with(R"(""")") || text.starts_with("'''"));
  const std::string_view quote = text.substr(0, triple ? 3 : 1);
  for (std::size_t at = quote.size(); at < text.size(); ++at) {
    if (text.substr(at).starts_with(quote)) return at + quote.size();
    if (text[at] == '\n' && !triple) return at;
    if (text[at] == '\\') ++at;
  }
  return text.size();
}

std::size_t raw_string_length(std::string_view text) {
  const std::size_t open = text.find('(');
  if (open == kNowhere) return text.size();
  return length_through(text, std::string{")"}.append(text.substr(2, open - 2)) + '"', open);
}

std::size_t number_length(std::string_view text) {
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const char c = text[end];
    const bool exponent_sign =
        (c == '+' || c == '-') && std::string_view{"eEpP"}.find(text[end - 1]) != kNowhere;
    const bool separator = c == '\'' && end + 1 < text.size() && is_word_character(text[end + 1]);
    if (!is_word_character(c) && c != '.' && !exponent_sign && !separator) break;
  }
  return end;
}

std::size_t symbol_length(std::string_view text) {
  constexpr std::array<std::string_view, 25> kLongSymbols{
      "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "->",
      "::",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "//", ":="};
  for (const std::string_view symbol : kLongSymbols) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  return 1;
}

Token first_token(std::string_view text, Syntax syntax) {
  using enum Token::Kind;
  const auto take = [&](Token::Kind kind, std::size_t length) {
    return Token{kind, text.substr(0, length)};
  };
  const bool c = syntax == Syntax::c;
  if (text[0] == '\n') return take(line_end, 1);
  if (text.starts_with(c ? "//" : "#")) return take(comment, line_comment_length(text, syntax));
  if (c && text.starts_with("/*")) return take(comment, length_through(text, "*/", 2));
  if (c && text.starts_with("R\"")) return take(quoted, raw_string_length(text));
  if (text[0] == '"' || text[0] == '\'') return take(quoted, quoted_length(text, syntax));
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    return take(number, number_length(text));
  }
  if (is_word_character(text[0])) {
    return take(word, std::ranges::find_if_not(text, is_word_character) - text.begin());
  }
  return take(symbol, symbol_length(text));
}

/// In lower case, with no digit separators and no plus sign.
std::string plain_spelling(std::string_view literal) {
  std::string plain = lower_case(literal.substr(literal.starts_with('+') ? 1 : 0));
  if (plain.find_first_of("'_") > plain.find_first_of("0123456789") && !plain.ends_with('\'')) {
    std::erase_if(plain, [](char c) { return c == '\'' || c == '_'; });
  }
  return plain;
}

}  // namespace

bool is_word_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || byte >= 0x80;
}

std::vector<Token> tokens_of(std::string_view source, Syntax syntax) {
  std::vector<Token> tokens;
  while (!source.empty()) {
    if (source.starts_with("\\\n")) {
      source.remove_prefix(2);
    } else if (source[0] != '\n' && std::isspace(static_cast<unsigned char>(source[0])) != 0) {
      source.remove_prefix(1);
    } else {
      tokens.push_back(first_token(source, syntax));
      source.remove_prefix(tokens.back().text.size());
    }
  }
  return tokens;
}

std::optional<std::int64_t> integer_literal(std::string_view text) {
  if (text == "true" || text == "True") return 1;
  if (text == "false" || text == "False") return 0;
  const std::string plain = plain_spelling(text);
  const bool negative = plain.starts_with('-');
  std::string_view digits = std::string_view{plain}.substr(negative ? 1 : 0);
  digits = digits.substr(0, digits.find_last_not_of("ul") + 1);

  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0b")) {
    base = digits[1] == 'x' ? 16 : 2;
    digits.remove_prefix(2);
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end() || digits.starts_with('-')) return std::nullopt;
  return negative ? -value : value;
}

std::optional<double> number_literal(std::string_view text) {
  if (const auto integer = integer_literal(text)) return static_cast<double>(*integer);
  std::string plain = plain_spelling(text);
  if (plain.find_first_of(".e") == kNowhere) return std::nullopt;
  if (plain.ends_with('f') || plain.ends_with('l')) plain.pop_back();
  return parse_number(plain);
}

}  // namespace cultivar
