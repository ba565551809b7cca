#include "support/source/annotations.h"

#include <algorithm>
#include <regex>
#include <span>

#include "support/error.h"
#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Tokens = std::span<const Token>;

bool is_one_of(const Token& token, std::string_view symbols) {
  return token.text.size() == 1 && symbols.find(token.text[0]) != std::string_view::npos;
}

bool starts_with_define(Tokens tokens) {
  return tokens.size() >= 4 && tokens[0] == "#" && tokens[1] == "define" &&
         tokens[0].text.end() == tokens[1].text.begin();
}

/// One line cannot show its language, so either kind of marker starts a comment.
std::size_t code_length(Tokens tokens) {
  const Tokens rest = tokens.subspan(starts_with_define(tokens) ? 1 : 0);
  const auto marker = std::ranges::find_if(rest, [](const Token& token) {
    return token.kind == Token::Kind::comment || token.text.starts_with('#');
  });
  return tokens.size() - (rest.end() - marker);
}

/// Python's `//` is told from a comment by the unfinished statement before it, and by there being
/// no annotation right after it.
std::vector<Token> tokens_of_line(std::string_view line) {
  std::vector<Token> tokens = tokens_of(line, Syntax::c);
  if (tokens.size() < 2 || tokens[0] == "#" || !tokens.back().text.starts_with("//")) return tokens;
  const bool finished = is_one_of(tokens[tokens.size() - 2], ";,{}");
  const bool annotated = !annotations_in(tokens.back().text).empty();
  return finished || annotated ? tokens : tokens_of(line, Syntax::python);
}

/// The expression that starts these tokens, up to a comma, a semicolon or a closing bracket.
std::string_view leading_value(Tokens tokens) {
  std::size_t length = 0;
  for (int depth = 0; length < tokens.size(); ++length) {
    if (depth == 0 && is_one_of(tokens[length], ",;)]}")) break;
    if (is_one_of(tokens[length], "([{")) ++depth;
    if (is_one_of(tokens[length], ")]}")) --depth;
  }
  if (length == 0) return {};
  const std::string_view value{tokens[0].text.begin(), tokens[length - 1].text.end()};
  if (!value.starts_with('(') || !value.ends_with(')')) return value;
  const std::string_view inner = trim(value.substr(1, value.size() - 2));
  return number_literal(inner) ? inner : value;
}

std::vector<Assignment> definitions_in(Tokens code) {
  if (starts_with_define(code)) {
    return {{code[2].text, leading_value(code.subspan(3))}};
  }
  std::vector<Assignment> definitions;
  for (std::size_t at = 1; at < code.size(); ++at) {
    if (code[at] != "=" || code[at - 1].kind != Token::Kind::word) continue;
    const bool type_hinted = definitions.empty() && code[1] == ":";
    definitions.push_back(
        {code[type_hinted ? 0 : at - 1].text, leading_value(code.subspan(at + 1))});
  }
  return definitions;
}

}  // namespace

std::vector<Annotation> annotations_in(std::string_view comment) {
  // In a Python comment, `//` divides.
  const std::string_view marker = comment.starts_with('#') ? "#" : "//";
  std::string_view rest =
      comment.substr(std::min(comment.find_first_not_of("/*#"), comment.size()));
  rest = rest.substr(0, rest.find("*/"));

  std::vector<Annotation> annotations;
  for (bool first = true; !rest.empty(); first = false) {
    const std::size_t end = std::min({rest.find(marker), rest.find(';'), rest.size()});
    const std::string_view clause = trim(rest.substr(0, end));
    const std::string_view body = trim(clause.substr(clause.find(':') + 1));
    if (clause.starts_with("knob:")) annotations.push_back({Annotation::Kind::knob, body, first});
    if (clause.starts_with("require:")) {
      annotations.push_back({Annotation::Kind::require, body, first});
    }
    rest.remove_prefix(std::min(rest.find_first_not_of("/#;", end), rest.size()));
  }
  return annotations;
}

SourceLine read_source_line(std::string_view line) {
  const std::vector<Token> tokens = tokens_of_line(line);
  const Tokens code = Tokens{tokens}.first(code_length(tokens));
  SourceLine read{.definitions = definitions_in(code), .has_code = !code.empty()};
  if (code.size() < tokens.size()) {
    read.annotations = annotations_in({tokens[code.size()].text.begin(), line.end()});
  }
  if (!read.has_code && !read.annotations.empty() && !read.annotations[0].opens_comment) {
    read.annotations.clear();
  }
  return read;
}

std::vector<std::string_view> listed_values(std::string_view body) {
  constexpr std::string_view kSeparators = " \t,|[]{}";
  if (body.starts_with('(')) body = body.substr(1, body.find(')') - 1);
  body = body.substr(0, body.find_first_of("(#/"));

  std::vector<std::string_view> values;
  for (std::size_t at = body.find_first_not_of(kSeparators); at != std::string_view::npos;
       at = body.find_first_not_of(kSeparators)) {
    const std::string_view word = body.substr(at, body.find_first_of(kSeparators, at) - at);
    if (values.size() >= 2 && (word == "-" || word == "--" || word == "\u2014")) break;
    if (!number_literal(word)) {
      throw InputError{
          "the knob value '{}' is not a literal; list every value as a number, true or false, and "
          "put any remark in parentheses",
          clip(word, 40)};
    }
    values.push_back(word);
    body.remove_prefix(at + word.size());
  }
  if (values.empty()) throw InputError{"the knob lists no values; write 'knob: 1 2 4'"};
  return values;
}

std::vector<std::string_view> misspelt_knobs_in(std::string_view source) {
  static const std::regex kLookalike{R"((//|/\*|#) ?knobs? ?[:= ] ?[\[({]?(-?\d|true|false))",
                                     std::regex::icase};
  std::vector<std::string_view> names;
  for (const std::string_view line : split(source, '\n')) {
    const SourceLine read = read_source_line(line);
    if (!read.definitions.empty() && read.annotations.empty() &&
        std::regex_search(line.begin(), line.end(), kLookalike)) {
      names.push_back(read.definitions[0].name);
    }
  }
  return names;
}

std::string without_annotations(std::string_view source) {
  std::string text;
  const char* copied = source.begin();
  for (const std::string_view line : split(source, '\n')) {
    for (const Annotation& annotation : read_source_line(line).annotations) {
      if (annotation.body.empty()) continue;
      const bool is_knob = annotation.kind == Annotation::Kind::knob;
      const std::string_view before{copied, annotation.body.begin()};
      text += before.substr(0, before.rfind(is_knob ? "knob:" : "require:"));
      text += is_knob ? "chosen from " : "given ";
      copied = annotation.body.begin();
    }
  }
  return text.append(copied, source.end());
}

}  // namespace cultivar
