#include "mutators/reply/passages.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <utility>

#include "support/text.h"

namespace cultivar {
namespace {

using Tokens = std::vector<Token>;

constexpr std::string_view kMark = "```";
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_any(std::string_view text, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find(spellings, text) != spellings.end();
}

bool is_capital(char c) { return std::isupper(static_cast<unsigned char>(c)) != 0; }

std::size_t indent_width(std::string_view line) { return line.find_first_not_of(" \t"); }

/// Whether a line outside all brackets is code. It has these tokens, and at least one.
bool is_statement(std::string_view line, const Tokens& tokens, Syntax syntax) {
  const Token& first = tokens.front();
  const std::string_view last = tokens.back().text;
  if (syntax == Syntax::c && first == "#")
    return tokens.size() > 1 && !is_capital(tokens[1].text[0]);
  const bool is_label =
      is_any(lower_case(first.text), {"idea", "skill"}) && tokens.size() > 1 && tokens[1] == ":";
  const bool is_item = first.kind == Token::Kind::number || line.starts_with("- ") ||
                       line.starts_with("* ") || line.starts_with("**");
  const bool has_apostrophe =
      last.starts_with('\'') && !last.ends_with('\'') && !last.starts_with("'''");
  if (is_label || is_item || has_apostrophe || std::ranges::count(tokens, "`", &Token::text) > 0)
    return false;
  if (is_any(last, {";", "{", "}", "(", "[", "="})) return true;
  if (first.kind != Token::Kind::word)
    return first.kind == Token::Kind::quoted || is_any(first.text, {"@", "}", "[", "("});
  if (is_any(last, {".", "!", "?"})) return false;
  if (last == ":") {
    return syntax == Syntax::python &&
           is_any(first.text, {"async", "def", "class", "if", "elif", "else", "for", "while", "try",
                               "except", "finally", "with"});
  }
  if (tokens.size() == 1) return is_any(first.text, {"else", "do", "void", "pass", "return"});
  if (!is_capital(first.text[0])) return true;
  // A sentence has no assignment, and puts a space before a bracket.
  const auto opens_call = [&](const Token& token) {
    return token == "(" && token.text.data()[-1] != ' ';
  };
  return std::ranges::count(tokens, "=", &Token::text) > 0 ||
         std::ranges::any_of(tokens, opens_call);
}

/// What ends the comment or string that this token, the last of a line, leaves open.
std::string closer_of(std::string_view token, Syntax syntax) {
  const std::string_view opener = token.substr(0, syntax == Syntax::c ? 2 : 3);
  std::string closer;
  if (opener == "/*") closer = "*/";
  if (opener == "R\"") closer = fmt::format("){}\"", token.substr(2, token.find('(') - 2));
  if (opener == R"(""")" || opener == "'''") closer = opener;
  return token.substr(opener.size()).ends_with(closer) ? "" : closer;
}

/// Reads a line at a time, since a quote or a bracket in prose must not reach past its line.
class Finder {
 public:
  explicit Finder(Syntax syntax) : syntax_{syntax} {}

  void read(std::string_view line) {
    const std::size_t start = awaited_.empty() ? 0 : line.find(awaited_);
    if (start == kNowhere) return keep(line);
    const bool continues = !awaited_.empty() || depth_ > 0 || code_.ends_with("\\\n");
    Tokens tokens = tokens_of(line.substr(start + std::exchange(awaited_, "").size()), syntax_);
    const std::size_t mark = mark_in(line, tokens);
    line = line.substr(0, mark);
    std::erase_if(tokens, [&](const Token& token) { return token.text.begin() >= line.end(); });
    const std::string closer = tokens.empty() ? "" : closer_of(tokens.back().text, syntax_);
    std::erase_if(tokens, [](const Token& token) { return token.kind == Token::Kind::comment; });

    if (continues || tokens.empty() || is_in_block(line) ||
        is_statement(trim(line), tokens, syntax_)) {
      if (mark == kNowhere || !trim(line).empty()) keep(line);
      count_brackets(tokens);
      awaited_ = closer;
    } else {
      found_.has_fence_mark |= line.find(kMark) != kNowhere;
      end_passage();
    }
    found_.has_fence_mark |= mark != kNowhere;
    if (mark != kNowhere) end_passage();
  }

  Passages finish() && {
    found_.ends_unfinished = depth_ > 0 || !awaited_.empty();
    end_passage();
    return std::move(found_);
  }

 private:
  /// Where a fence starts the line, stands among its tokens, or ends it after a comment on code.
  static std::size_t mark_in(std::string_view line, const Tokens& tokens) {
    for (const Token& token : tokens) {
      const auto at = static_cast<std::size_t>(token.text.data() - line.data());
      const bool is_first = &token == tokens.data();
      if (line.substr(at).starts_with(kMark) || (is_first && line.substr(at).starts_with("~~~")))
        return at;
      if (token.kind == Token::Kind::comment && !is_first && token.text.ends_with(kMark) &&
          token.text.find('`') == token.text.size() - kMark.size()) {
        return line.size() - kMark.size();
      }
    }
    return kNowhere;
  }

  /// Python's blocks have no brackets.
  [[nodiscard]] bool is_in_block(std::string_view line) const {
    return syntax_ == Syntax::python && has_statement_ && indent_width(line) > indent_width(code_);
  }

  void keep(std::string_view line) {
    if (!code_.empty() || !trim(line).empty()) code_.append(line).push_back('\n');
  }

  void count_brackets(const Tokens& tokens) {
    has_statement_ |= !tokens.empty();
    for (const Token& token : tokens) {
      if (is_any(token.text, {"(", "[", "{"})) ++depth_;
      if (is_any(token.text, {")", "]", "}"}) && depth_ > 0) --depth_;
    }
  }

  void end_passage() {
    code_.erase(code_.find_last_not_of(" \t\n") + 1);
    if (has_statement_ && depth_ == 0 && awaited_.empty()) found_.whole.push_back(code_ + '\n');
    code_.clear();
    depth_ = 0;
    awaited_.clear();
    has_statement_ = false;
  }

  Syntax syntax_;
  Passages found_;
  std::string code_;
  bool has_statement_ = false;  ///< The code so far is more than comments.
  std::size_t depth_ = 0;
  std::string awaited_;  ///< What ends the comment or string that is open.
};

}  // namespace

Passages passages_in(std::string_view text, Syntax syntax) {
  Finder finder{syntax};
  for (const std::string_view line : split(text, '\n')) finder.read(line);
  return std::move(finder).finish();
}

}  // namespace cultivar
