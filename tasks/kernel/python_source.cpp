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

struct Positionals {
  std::vector<std::string> names;
  bool takes_more = false;  ///< As `*arguments` does.
};

/// Those of each definition of a function.
std::vector<Positionals> positionals_of(std::string_view source, std::string_view function) {
  std::vector<Positionals> found;
  for (const Statement& words : top_level_statements(source)) {
    if (words.size() < 3 || words[0] != "def" || words[1] != function || words[2] != "(") continue;
    Positionals& own = found.emplace_back();
    for (std::size_t i = 3; i < words.size() && words[i] != ")"; ++i) {
      if (i > 3 && words[i - 1] != ",") continue;
      if (words[i].text.starts_with('*')) {
        own.takes_more =
            words[i] == "*" && i + 1 < words.size() && words[i + 1] != "," && words[i + 1] != "*";
        break;
      }
      if (words[i] != "/") own.names.emplace_back(words[i].text);
    }
  }
  return found;
}

}  // namespace

std::optional<std::vector<std::string>> python_parameters(std::string_view source,
                                                          std::string_view function) {
  const std::vector<Positionals> found = positionals_of(source, function);
  return found.empty() ? std::nullopt : std::optional{found.front().names};
}

std::optional<std::vector<std::string>> python_fixed_parameters(std::string_view source,
                                                                std::string_view function) {
  const std::vector<Positionals> found = positionals_of(source, function);
  if (found.empty() || found.back().takes_more) return std::nullopt;
  return found.back().names;
}

bool python_defines(std::string_view source, std::string_view name) {
  return std::ranges::any_of(top_level_statements(source), [&](const Statement& words) {
    if (words[0] == "from" || words[0] == "import") return imports(words, name);
    if (words[0] == "def" || words[0] == "class") return words[1] == name;
    return words[0] == name && (words[1] == "=" || words[1] == ":" || words[1] == "(");
  });
}

}  // namespace cultivar
