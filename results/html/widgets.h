#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "results/html/markup.h"

/// The pieces that the sections of a page share. report.css styles each.
namespace cultivar::html {

/// With its title and a `remark` in the margin. Empty if its `body` is.
Markup section(const char* title, const Markup& remark, const Markup& body);

/// A large number, for a row of `figures`.
Markup figure(const Markup& label, const Markup& value, const Markup& detail);
Markup figures(const Markup& row);

Markup variant_name(std::uint64_t id);

/// Small print. Empty if the text is.
Markup aside(const Markup& text);

struct Cell {
  Markup content;    ///< Empty where there is nothing to say.
  double key = NAN;  ///< What it sorts by. Without one, its text.
};

/// The number as `word` writes it, or empty for a NaN.
Cell number_cell(double number, std::string (*word)(double));
Cell count_cell(std::uint64_t count);

/// Sorts on a click. A column with no content is left out, and one with keys is set to the right.
Markup table(const std::vector<const char*>& titles, const std::vector<std::vector<Cell>>& rows);

}  // namespace cultivar::html
