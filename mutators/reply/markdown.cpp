#include "mutators/reply/markdown.h"

#include <fmt/core.h>

#include "support/text.h"

namespace cultivar {

std::string paragraph(std::string_view text) {
  return trim(text).empty() ? "" : fmt::format("{}\n\n", trim(text));
}

std::string section(std::string_view title, std::string_view body) {
  return body.empty() ? "" : fmt::format("# {}\n\n{}", title, body);
}

std::string bullets(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) {
    list += fmt::format("- {}\n", replace_all(trim(item), "\n", "\n  "));
  }
  return paragraph(list);
}

std::string fenced(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    const bool header = text.empty();
    text += fmt::format("| {} |\n", join(row, " | "));
    if (header) text += fmt::format("|{}|\n", join({row.size(), "---"}, "|"));
  }
  return paragraph(text);
}

}  // namespace cultivar
