#include "tasks/kernel/python_source.h"

#include <algorithm>

#include "support/source/tokens.h"

namespace cultivar {
namespace {

using Statement = std::vector<Token>;

/// Those that are not indented, less comments and whatever is inside more than one bracket.
std::vector<Statement> top_level_statements(std::string_view source) {
  std::vector<Statement> statements(1);
  int depth = 0;
  for (const Token& token : tokens_of(source, Syntax::python)) {
    if (token == "(" || token == "[" || token == "{") ++depth;
    if (token.kind == Token::Kind::line_end) {
      if (depth <= 0) statements.emplace_back();
    } else if (token.kind != Token::Kind::comment && depth <= 1) {
      statements.back().push_back(token);
    }
    if (token == ")" || token == "]" || token == "}") --depth;
  }
  std::erase_if(statements, [&](const Statement& words) {
    if (words.size() < 2) return true;
    const std::size_t start = words[0].text.data() - source.data();
    return start > 0 && source[start - 1] != '\n';
  });
  return statements;
}

bool imports(const Statement& words, std::string_view name) {
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool ends_item = i + 1 == words.size() || words[i + 1] == "," || words[i + 1] == ")";
    if (words[i] == name && words[i - 1] != "." && ends_item) return true;
  }
  return false;
}

}  // namespace

std::optional<std::vector<std::string>> python_parameters(std::string_view source,
                                                          std::string_view function) {
  for (const Statement& words : top_level_statements(source)) {
    if (words.size() < 3 || words[0] != "def" || words[1] != function || words[2] != "(") continue;
    std::vector<std::string> names;
    for (std::size_t i = 3; i < words.size() && words[i] != ")"; ++i) {
      if (i > 3 && words[i - 1] != ",") continue;
      if (words[i].text.starts_with('*')) break;
      if (words[i] != "/") names.emplace_back(words[i].text);
    }
    return names;
  }
  return std::nullopt;
}

bool python_defines(std::string_view source, std::string_view name) {
  return std::ranges::any_of(top_level_statements(source), [&](const Statement& words) {
    if (words[0] == "from" || words[0] == "import") return imports(words, name);
    if (words[0] == "def" || words[0] == "class") return words[1] == name;
    return words[0] == name && (words[1] == "=" || words[1] == ":" || words[1] == "(");
  });
}

}  // namespace cultivar
