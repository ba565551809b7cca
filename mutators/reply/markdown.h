#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Blocks of a prompt. Each ends with a blank line, so they can be joined with `+`.
namespace cultivar {

/// Nothing for blank text.
std::string paragraph(std::string_view text);

/// A heading and its body, or nothing for an empty body.
std::string section(std::string_view title, std::string_view body);

std::string bullets(const std::vector<std::string>& items);

/// A code fence that is longer than any run of backticks in the text.
std::string fenced(std::string_view text, std::string_view language = "");

/// The first row is the header.
std::string table(const std::vector<std::vector<std::string>>& rows);

}  // namespace cultivar
