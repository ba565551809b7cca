#include "support/source/enclosure.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A line as the preprocessor sees it, which escapes, comments and raw strings may prolong.
struct Line {
  std::string_view text;    ///< With its end.
  std::vector<Token> code;  ///< Less comments.

  [[nodiscard]] std::string_view at(std::size_t i) const {
    return i < code.size() ? code[i].text : std::string_view{};
  }
  [[nodiscard]] std::string_view directive() const { return at(0) == "#" ? at(1) : ""; }
  [[nodiscard]] bool has_statements() const { return !code.empty() && at(0) != "#"; }
};

std::vector<Line> lines_of(std::string_view source) {
  std::vector<Line> lines(1);
  const char* start = source.begin();
  for (const Token& token : tokens_of(source, Syntax::c)) {
    if (token.kind == Token::Kind::line_end) {
      lines.back().text = {start, token.text.end()};
      start = token.text.end();
      lines.emplace_back();
    } else if (token.kind != Token::Kind::comment) {
      lines.back().code.push_back(token);
    }
  }
  lines.back().text = {start, source.end()};
  return lines;
}

/// How many more braces are open after the line.
long braces_opened_by(const Line& line) {
  if (!line.has_statements()) return 0;
  return std::ranges::count(line.code, "{", &Token::text) -
         std::ranges::count(line.code, "}", &Token::text);
}

/// Copies in the headers that a source configures.
class HeaderCopier {
 public:
  explicit HeaderCopier(const std::map<std::string, std::string>& headers) : headers_{headers} {}

  /// `folder` is that of the file with this text.
  std::string expanded(std::string_view source, const std::filesystem::path& folder) {
    std::string text;
    long depth = 0;
    for (const Line& line : lines_of(source)) {
      note_names(line, depth);
      depth += braces_opened_by(line);
      const std::string path = header_named_by(line, folder);
      std::set<std::string> seen;
      if (path.empty()) {
        // It would stop the whole file from being read again.
        if (line.directive() != "pragma" || line.at(2) != "once") text += line.text;
      } else if (depth > 0 || !is_configured(path, seen)) {
        text += folder.empty() ? std::string{line.text} : fmt::format("#include \"{}\"\n", path);
      } else if (copied_.insert(path).second) {
        text += fmt::format("// From {0}:\n{1}\n// End of {0}\n", path,
                            trim(expanded(headers_.at(path), folder_of(path))));
      }
    }
    return text;
  }

 private:
  static std::filesystem::path folder_of(const std::string& path) {
    return std::filesystem::path{path}.parent_path();
  }

  void note_names(const Line& line, long depth) {
    if (line.directive() == "define") names_.insert(line.at(2));
    for (std::size_t i = 0; depth == 0 && line.has_statements() && i < line.code.size(); ++i) {
      if (line.at(i + 1) == "=") names_.insert(line.at(i));
    }
  }

  /// Empty unless the line includes one of the headers.
  [[nodiscard]] std::string header_named_by(const Line& line,
                                            const std::filesystem::path& folder) const {
    if (line.directive() != "include" || !line.at(2).starts_with('"')) return "";
    const std::filesystem::path name = line.at(2).substr(1, line.at(2).size() - 2);
    for (const std::filesystem::path& path : {folder / name, name}) {
      if (headers_.contains(path.lexically_normal())) return path.lexically_normal();
    }
    return "";
  }

  bool is_configured(const std::string& path, std::set<std::string>& seen) const {
    if (path.empty() || !seen.insert(path).second) return false;
    if (copied_.contains(path)) return true;
    const auto is_known = [&](const Token& token) { return names_.contains(token.text); };
    return std::ranges::any_of(lines_of(headers_.at(path)), [&](const Line& line) {
      return std::ranges::any_of(line.code, is_known) ||
             is_configured(header_named_by(line, folder_of(path)), seen);
    });
  }

  const std::map<std::string, std::string>& headers_;
  std::set<std::string_view> names_;  ///< The macros and constants so far.
  std::set<std::string> copied_;
};

/// C linkage would reach out of the namespace, so only what is defined elsewhere keeps it.
Enclosure without_c_linkage(std::string_view source) {
  std::vector<Token> tokens;
  for (const Line& line : lines_of(source)) {
    if (line.has_statements()) tokens.insert(tokens.end(), line.code.begin(), line.code.end());
  }
  Enclosure plain;
  const char* copied = source.begin();
  for (std::size_t i = 0; i + 3 < tokens.size(); ++i) {
    if (tokens[i] != "extern" || tokens[i + 1] != "\"C\"") continue;
    const bool is_block = tokens[i + 2] == "{";
    std::span<const Token> rest = std::span{tokens}.subspan(i + 2);
    long depth = 0;
    const auto end = std::ranges::find_if(rest, [&](const Token& token) {
      depth += static_cast<long>(token == "{") - static_cast<long>(token == "}");
      return is_block ? depth == 0 : token == "{" || token == ";";
    });
    const bool defines = !is_block && end != rest.end() && *end == "{";
    rest = {rest.begin() + (is_block ? 1 : 0), end};
    const auto has = [&](std::string_view word) {
      return std::ranges::count(rest, word, &Token::text) > 0;
    };
    if (!defines && !has("{") && !has("__global__") && !has("run") && !has("prepare")) continue;
    plain.prepares |= std::ranges::adjacent_find(rest, [](const Token& type, const Token& name) {
                        return type == "void" && name == "prepare";
                      }) != rest.end();
    plain.text.append(copied, tokens[i].text.begin());
    if (is_block) plain.text += "inline namespace entry ";
    copied = tokens[i + 2].text.begin();
  }
  plain.text.append(copied, source.end());
  return plain;
}

/// How many lines, from the first, are an include or an `extern "C"` block with nothing but those.
std::size_t length_of_include(std::span<const Line> lines) {
  const Line& first = lines[0];
  if (first.directive() == "include") return 1;
  if (first.code.size() != 3 || first.at(0) != "extern" || first.at(2) != "{") return 0;
  const auto last = std::ranges::find_if(lines.subspan(1), &Line::has_statements);
  const bool closes = last != lines.end() && last->code.size() == 1 && last->at(0) == "}";
  return closes ? last - lines.begin() + 1 : 0;
}

/// The lines at the top that need no namespace: up to the end of the last include before any code.
std::size_t length_of_head(std::span<const Line> lines) {
  std::size_t head = 0;
  long conditions = 0;
  bool has_included = false;
  for (std::size_t i = 0; i < lines.size();) {
    const std::size_t length = length_of_include(lines.subspan(i));
    if (length == 0 && lines[i].has_statements()) break;
    conditions += static_cast<long>(lines[i].directive().starts_with("if")) -
                  static_cast<long>(lines[i].directive() == "endif");
    has_included |= length > 0;
    i += std::max<std::size_t>(length, 1);
    if (conditions == 0 && std::exchange(has_included, false)) head = i;
  }
  return head;
}

std::string text_of(std::span<const Line> lines) {
  std::string text;
  for (const Line& line : lines) text += line.text;
  return text;
}

/// The namespace is closed around each later include, unless that is inside other braces.
std::string in_namespace(std::span<const Line> lines, std::string_view space) {
  const std::string open = fmt::format("namespace {} {{\n", space);
  const std::string close = fmt::format("}}  // namespace {}\n", space);
  const std::size_t head = length_of_head(lines);
  std::string body;
  long depth = 0;
  for (std::size_t i = head; i < lines.size();) {
    const std::size_t length = depth == 0 ? length_of_include(lines.subspan(i)) : 0;
    if (length > 0) {
      body += fmt::format("{}{}{}", close, text_of(lines.subspan(i, length)), open);
      i += length;
    } else {
      depth += braces_opened_by(lines[i]);
      body += lines[i++].text;
    }
  }
  return fmt::format("{}\n{}\n{}\n\n{}", text_of(lines.first(head)), open,
                     trim(replace_all(body, open + close, "")), close);
}

}  // namespace

Enclosure enclose(std::string_view source, std::string_view space,
                  const std::map<std::string, std::string>& headers) {
  const Enclosure plain =
      without_c_linkage(HeaderCopier{headers}.expanded(fmt::format("{}\n", trim(source)), ""));
  const std::vector<Line> lines = lines_of(plain.text);
  std::set<std::string_view> macros;
  bool sets_options = false;
  for (const Line& line : lines) {
    if (line.directive() == "define" || line.directive() == "undef") macros.insert(line.at(2));
    sets_options |= line.directive() == "pragma" && line.at(2) == "GCC" &&
                    (line.at(3) == "target" || line.at(3) == "optimize");
  }
  std::string saving = sets_options ? "#pragma GCC push_options\n" : "";
  std::string restoring = sets_options ? "#pragma GCC pop_options\n" : "";
  for (const std::string_view macro : macros) {
    saving += fmt::format("#pragma push_macro(\"{}\")\n", macro);
    restoring += fmt::format("#pragma pop_macro(\"{}\")\n", macro);
  }
  const std::string text = fmt::format("{}\n{}\n{}", saving, in_namespace(lines, space), restoring);
  return {.text = std::string{trim(text)}, .prepares = plain.prepares};
}

std::vector<std::string> library_configuration(std::string_view source) {
  const std::vector<Line> lines = lines_of(source);
  std::vector<std::string> definitions;
  const auto is_used = [&](std::string_view macro) {
    return std::ranges::any_of(lines, [&](const Line& line) {
      const bool guards_or_defines =
          line.directive() == "ifndef" || (line.directive() == "define" && line.at(2) == macro);
      return !guards_or_defines && std::ranges::count(line.code, macro, &Token::text) > 0;
    });
  };
  const auto last_include = std::find_if(lines.rbegin(), lines.rend(), [](const Line& line) {
    return line.directive() == "include" && line.at(2) == "<";
  });
  for (const Line& line : std::ranges::subrange{last_include, lines.rend()}) {
    if (line.directive() != "define" || is_used(line.at(2))) continue;
    std::string& definition = definitions.emplace_back();
    for (const Token& token : line.code) definition.append(token.text).append(" ");
  }
  std::ranges::sort(definitions);
  return definitions;
}

}  // namespace cultivar
