#include "tasks/export/enclosure.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A line, with those that continue it.
struct Line {
  std::string text;
  std::string directive;  ///< Empty unless it is the preprocessor's.
  std::string operand;    ///< The rest, after the directive.
};

std::string_view first_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if(text, [](unsigned char letter) {
            return std::isalnum(letter) == 0 && letter != '_';
          })};
}

std::vector<Line> lines_of(std::string_view source) {
  std::vector<Line> lines;
  for (const std::string_view text : split(trim(source), '\n')) {
    if (!lines.empty() && lines.back().text.ends_with("\\\n")) {
      lines.back().text.append(text).append("\n");
      continue;
    }
    Line& line = lines.emplace_back(std::string{text} + "\n");
    if (!trim(text).starts_with('#')) continue;
    const std::string_view rest = trim(trim(text).substr(1));
    line.directive = first_word(rest);
    line.operand = trim(rest.substr(line.directive.size()));
  }
  return lines;
}

/// A header with no include guard is part of the file that includes it.
bool goes_outside(const Line& line, const TextFiles& beside) {
  if (line.directive != "include") return false;
  if (line.operand.starts_with("__FILE__"))
    throw InputError{"it includes itself, so it cannot go beside the winner; use another --format"};
  if (!line.operand.starts_with('"')) return true;
  const auto file = beside.find(std::string{split(line.operand, '"')[1]});
  return file == beside.end() || file->second.find("#pragma once") != std::string::npos ||
         file->second.find("#ifndef") != std::string::npos;
}

/// The includes, among the conditions and macros that come before them.
std::string includes_in(const std::vector<Line>& lines, const TextFiles& beside) {
  std::string text;
  std::string waiting;
  int depth = 0;
  int open = 0;
  for (const Line& line : lines) {
    depth += static_cast<int>(line.directive.starts_with("if")) -
             static_cast<int>(line.directive == "endif");
    if (goes_outside(line, beside)) {
      text += std::exchange(waiting, "") + line.text;
      open = depth;
    } else if (!line.directive.empty() && line.directive != "pragma" &&
               line.directive != "include") {
      waiting += line.text;
    }
  }
  for (; open > 0; --open) text += "#endif\n";
  return text;
}

/// C linkage would reach out of the namespace. What the file only declares keeps it.
std::string with_cpp_linkage(std::string text) {
  constexpr std::string_view kLinkage = "extern \"C\"";
  for (auto at = text.find(kLinkage); at != std::string::npos; at = text.find(kLinkage, at + 1)) {
    const std::size_t end = text.find_first_of("{;", at);
    const std::string head = text.substr(at, end - at);
    const bool is_own = (end != std::string::npos && text[end] == '{') ||
                        head.find(" run(") != std::string::npos ||
                        head.find(" prepare(") != std::string::npos;
    if (is_own) text.replace(at, kLinkage.size(), "extern \"C++\"");
  }
  return text;
}

}  // namespace

std::string enclosed(std::string_view source, std::string_view name, const TextFiles& beside) {
  const std::vector<Line> lines = lines_of(source);
  std::set<std::string_view> macros;
  std::string body;
  for (const Line& line : lines) {
    if (line.directive == "define") macros.insert(first_word(line.operand));
    if (!goes_outside(line, beside) && !(line.directive == "pragma" && line.operand == "once"))
      body += line.text;
  }
  std::string save;
  std::string restore;
  for (const std::string_view macro : macros) {
    save += fmt::format("#pragma push_macro(\"{}\")\n", macro);
    restore += fmt::format("#undef {0}\n#pragma pop_macro(\"{0}\")\n", macro);
  }
  body = fmt::format("namespace {0} {{\n\n{1}\n\n}}  // namespace {0}\n", name,
                     trim(with_cpp_linkage(body)));
  if (body.find("#pragma GCC") != std::string::npos)
    body = fmt::format("#pragma GCC push_options\n{}#pragma GCC pop_options\n", body);
  return fmt::format("{0}{1}{2}\n{0}{3}{2}", save, includes_in(lines, beside), restore, body);
}

}  // namespace cultivar
