#include "results/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace cultivar {

std::string tabulate_sparse(std::vector<Row> rows, const std::string& indent) {
  for (std::size_t column = rows.at(0).size(); column-- > 0;) {
    if (!std::all_of(rows.begin() + 1, rows.end(),
                     [&](const Row& row) { return row[column] == "-"; }))
      continue;
    for (Row& row : rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  return tabulate(std::move(rows), indent);
}

std::string tabulate(std::vector<Row> rows, const std::string& indent) {
  constexpr std::size_t kWidestCell = 1000;
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = one_line(row[i], kWidestCell);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line = indent;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return table;
}

}  // namespace cultivar
