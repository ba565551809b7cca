#include "support/source/declarations.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <utility>

namespace cultivar {
namespace {

using Kind = Declaration::Kind;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

std::string_view spelling_at(Tokens tokens, std::size_t i) {
  return i < tokens.size() ? tokens[i].text : std::string_view{};
}

bool has_any(Tokens tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(tokens, [&](Token each) { return is_one_of(each.text, words); });
}

/// The last token of the brackets or the template's arguments that open at `i`, or else `i`.
std::size_t end_of_group(Tokens tokens, std::size_t i) {
  if (is_one_of(tokens[i].text, {"(", "[", "{"})) return closing_bracket(tokens, i);
  if (tokens[i] != "<") return i;
  long depth = 0;
  for (std::size_t at = i; at < tokens.size(); ++at) {
    if (is_one_of(tokens[at].text, {"(", "[", "{"})) {
      at = closing_bracket(tokens, at);
      continue;
    }
    if (tokens[at] == "<") ++depth;
    if (is_one_of(tokens[at].text, {">", ">>"})) depth -= std::ssize(tokens[at].text);
    if (depth <= 0) return at;
  }
  return i;
}

bool is_attribute(std::string_view word) {
  return word.starts_with("__") ||
         is_one_of(word, {"alignas", "_Alignas", "decltype", "noexcept", "requires",
                          "static_assert", "_Static_assert", "final", "enum", "struct", "union"});
}

/// Whether the statement that opens these tokens gives a call nothing to leave a value in.
bool is_stateless(Tokens tokens) {
  bool is_const = false;
  for (std::size_t i = 0; i < tokens.size() && !is_one_of(tokens[i].text, {"=", ";", "{"});
       i = end_of_group(tokens, i) + 1) {
    if (is_one_of(tokens[i].text, {"constexpr", "__shared__", "typedef", "using", "namespace"}))
      return true;
    if (is_one_of(tokens[i].text, {"const", "*"})) is_const = tokens[i] == "const";
  }
  const auto allocates = [](Token each) {
    return is_one_of(each.text, {"new", "make_unique"}) || each.text.ends_with("alloc");
  };
  return is_const && std::ranges::none_of(tokens, allocates);
}

/// Reads what one statement declares, from as much of it as is given.
class Declarator {
 public:
  explicit Declarator(Tokens statement) : tokens_{statement} {
    for (std::size_t i = 0; i < tokens_.size() && !is_settled_; i = end_of_group(tokens_, i) + 1)
      read(i);
  }

  std::vector<std::string_view> names;
  std::string_view scope;
  bool is_function = false;
  bool is_variable = false;

 private:
  void read(std::size_t i) {
    const std::string_view word = tokens_[i].text;
    if (word == "operator") {
      names.clear();
      is_function = is_settled_ = true;
      return;
    }
    if (word == "{" && has_any(tokens_.first(i), {"enum"}) && !has_any(tokens_.first(i), {"class"}))
      read_enumerators(tokens_.subspan(i + 1, closing_bracket(tokens_, i) - i - 1));
    if (word == "=" || word == ":") skipping_to_ = word == "=" ? "," : "{";
    if (word == skipping_to_) skipping_to_ = {};
    if (skipping_to_.empty() && tokens_[i].kind == Token::Kind::word && !is_attribute(word))
      read_word(i);
  }

  void read_word(std::size_t i) {
    const std::string_view next = spelling_at(tokens_, i + 1);
    const bool is_type =
        i > 0 && is_one_of(tokens_[i - 1].text, {"struct", "class", "union", "enum"});
    if (next == "(") return read_function(i);
    if (!is_one_of(next, {"=", "[", ",", ";", "{", ":", "__attribute__"}) &&
        !(is_type && is_one_of(next, {"<", "final"}))) {
      return;
    }
    // What looked like a function was a macro before this name, unless this is its qualifier.
    if (is_function && next == "{") return;
    if (std::exchange(is_function, false)) names.clear();
    names.push_back(tokens_[i].text);
    is_variable |= !is_type && !is_stateless(tokens_);
  }

  void read_function(std::size_t i) {
    const bool is_pointer = spelling_at(tokens_, i + 2) == "*";
    names = {is_pointer ? spelling_at(tokens_, i + 3) : tokens_[i].text};
    is_function = !is_pointer;
    // A name in capitals may be a macro that stands before the function's own.
    is_settled_ = std::ranges::any_of(tokens_[i].text, [](unsigned char c) { return islower(c); });
    std::size_t first = i;
    while (first >= 2 && tokens_[first - 1] == "::") first -= 2;
    scope = written(tokens_.subspan(first, i - first));
  }

  void read_enumerators(Tokens body) {
    for (const Tokens each : comma_separated(body)) {
      if (!each.empty()) names.push_back(each[0].text);
    }
  }

  Tokens tokens_;
  std::string_view skipping_to_;  ///< Past an initialiser or a list of bases.
  bool is_settled_ = false;
};

Kind kind_of_directive(std::string_view name) {
  if (name.starts_with("if")) return Kind::opens;
  if (name.starts_with("el")) return Kind::divides;
  if (name == "endif") return Kind::closes;
  if (name == "include") return Kind::include;
  return name == "pragma" ? Kind::setting : Kind::code;
}

bool has_static_variable(Tokens body) {
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i] == "static" && !is_stateless(body.subspan(i))) return true;
  }
  return false;
}

class Splitter {
 public:
  explicit Splitter(std::string_view source)
      : tokens_{tokens_of(source, Syntax::c)}, start_{source.begin()} {}

  std::vector<Declaration> split() && {
    for (; next_ < tokens_.size(); ++next_) {
      const Token token = tokens_[next_];
      if (token.kind == Token::Kind::comment || token.kind == Token::Kind::line_end) continue;
      token == "#" ? read_directive() : read_code(token);
    }
    return std::move(found_);
  }

 private:
  struct Condition {
    std::vector<Token> lines;
    long depth;
  };

  void read_directive() {
    const std::size_t first = open_.code.size();
    for (; next_ < tokens_.size() && tokens_[next_].kind != Token::Kind::line_end; ++next_) {
      if (tokens_[next_].kind != Token::Kind::comment) open_.code.push_back(tokens_[next_]);
    }
    --next_;
    const Tokens line = Tokens{open_.code}.subspan(first);
    const Kind kind = kind_of_directive(spelling_at(line, 1));
    if (kind == Kind::opens) conditions_.push_back({.depth = depth_});
    if (kind == Kind::closes && !conditions_.empty()) conditions_.pop_back();
    if ((kind == Kind::opens || kind == Kind::divides) && !conditions_.empty()) {
      std::ranges::copy(line, std::back_inserter(conditions_.back().lines));
      // Each branch may open the same brace.
      depth_ = conditions_.back().depth;
    }
    if (first > 0) return;
    if (is_one_of(spelling_at(line, 1), {"define", "undef"})) open_.names = {spelling_at(line, 2)};
    finish(kind);
  }

  void read_code(Token token) {
    const bool opens_scope = token == "{" && depth_ == 0 && !statement_.empty() &&
                             (has_any(statement_, {"namespace"}) || statement_.back() == "\"C\"");
    open_.code.push_back(token);
    statement_.push_back(token);
    if (opens_scope) return finish(Kind::opens);
    if (token == "}" && depth_ == 0) return finish(Kind::closes);
    if (token == "{" && depth_ == 0) body_ = statement_.size() - 1;
    if (is_one_of(token.text, {"(", "{"})) ++depth_;
    if (is_one_of(token.text, {")", "}"})) --depth_;
    if (depth_ != 0 || !is_one_of(token.text, {";", "}"})) return;
    if (statement_[0] == "using" && !has_any(statement_, {"="})) return finish(Kind::setting);

    Declarator declarator{statement_};
    if (token == "}") {
      // A constructor may initialise its members in braces.
      if (!declarator.is_function || is_one_of(upcoming(), {"{", ","})) return;
      open_.head = written(Tokens{statement_}.first(body_));
    }
    open_.names = std::move(declarator.names);
    open_.scope = declarator.scope;
    open_.is_prototype = declarator.is_function && token == ";";
    open_.keeps_state = declarator.is_variable ||
                        (body_ > 0 && has_static_variable(Tokens{statement_}.subspan(body_)));
    finish(Kind::code);
  }

  [[nodiscard]] std::string_view upcoming() const {
    std::size_t i = next_ + 1;
    while (i < tokens_.size() && tokens_[i].kind == Token::Kind::line_end) ++i;
    return spelling_at(tokens_, i);
  }

  /// Takes in the rest of the line, if there is no code on it.
  void finish(Kind kind) {
    for (const Token::Kind rest : {Token::Kind::comment, Token::Kind::line_end}) {
      if (next_ + 1 < tokens_.size() && tokens_[next_ + 1].kind == rest) ++next_;
    }
    open_.kind = kind;
    open_.text = {start_, tokens_[next_].text.end()};
    for (const Condition& each : conditions_)
      std::ranges::copy(each.lines, std::back_inserter(open_.conditions));
    start_ = open_.text.end();
    found_.push_back(std::exchange(open_, {}));
    statement_.clear();
    body_ = 0;
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  const char* start_;
  Declaration open_;
  std::vector<Token> statement_;  ///< Its code, less any directives.
  std::size_t body_ = 0;          ///< Where the last braces of that open.
  long depth_ = 0;
  std::vector<Condition> conditions_;
  std::vector<Declaration> found_;
};

}  // namespace

std::vector<Declaration> declarations_in(std::string_view source) {
  return Splitter{source}.split();
}

std::vector<Token> code_of(std::string_view source) {
  std::vector<Token> tokens = tokens_of(source, Syntax::c);
  std::erase_if(tokens, [](Token token) {
    return token.kind == Token::Kind::comment || token.kind == Token::Kind::line_end;
  });
  return tokens;
}

std::size_t closing_bracket(Tokens tokens, std::size_t open) {
  for (long depth = 0; open < tokens.size(); ++open) {
    if (is_one_of(tokens[open].text, {"(", "[", "{"})) ++depth;
    if (is_one_of(tokens[open].text, {")", "]", "}"}) && --depth == 0) break;
  }
  return open;
}

std::vector<Tokens> comma_separated(Tokens tokens) {
  std::vector<Tokens> pieces;
  std::size_t first = 0;
  for (std::size_t i = 0; i < tokens.size(); i = end_of_group(tokens, i) + 1) {
    if (tokens[i] != ",") continue;
    pieces.push_back(tokens.subspan(first, i - first));
    first = i + 1;
  }
  if (first < tokens.size()) pieces.push_back(tokens.subspan(first));
  return pieces;
}

std::string_view written(Tokens tokens) {
  if (tokens.empty()) return {};
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

}  // namespace cultivar
