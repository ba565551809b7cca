#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

using Row = std::vector<std::string>;

inline std::string or_dash(std::string_view text) { return std::string{text.empty() ? "-" : text}; }

/// The rows as lines, with their columns lined up and each cell made one printable line.
std::string tabulate(std::vector<Row> rows, const std::string& indent = "");
/// The same, less each column that has only "-" under its title.
std::string tabulate_sparse(std::vector<Row> rows, const std::string& indent = "");

}  // namespace cultivar
