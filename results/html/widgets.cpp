#include "results/html/widgets.h"

#include <algorithm>

#include "results/html/wording.h"

namespace cultivar::html {
namespace {

Markup cell_markup(const Cell& cell, const char* kind) {
  if (cell.content.empty()) return markup(R"(<td class="{} blank">{}</td>)", kind, kUnknown);
  if (std::isnan(cell.key)) return markup(R"(<td class="{}">{}</td>)", kind, cell.content);
  return markup(R"(<td class="{}" data-key="{}">{}</td>)", kind, cell.key, cell.content);
}

}  // namespace

Markup section(const char* title, const Markup& remark, const Markup& body) {
  if (body.empty()) return {};
  return markup("<section><header><h2>{}</h2>{}</header><div>{}</div></section>\n", title,
                aside(remark), body);
}

Markup figure(const Markup& label, const Markup& value, const Markup& detail) {
  return markup(R"(<div><dt>{}</dt><dd class="value">{}</dd><dd>{}</dd></div>)", label, value,
                detail);
}

Markup figures(const Markup& row) { return markup(R"(<dl class="figures">{}</dl>)", row); }

Markup variant_name(std::uint64_t id) { return markup("#{}", id); }

Markup aside(const Markup& text) {
  return text.empty() ? Markup{} : markup(R"(<p class="aside">{}</p>)", text);
}

Cell number_cell(double number, std::string (*word)(double)) {
  return std::isnan(number) ? Cell{} : Cell{word(number), number};
}

Cell count_cell(std::uint64_t count) { return {grouped(count), static_cast<double>(count)}; }

Markup table(const std::vector<const char*>& titles, const std::vector<std::vector<Cell>>& rows) {
  if (rows.empty()) return {};
  Markup head;
  std::vector<Markup> lines(rows.size());
  for (std::size_t column = 0; column < titles.size(); ++column) {
    const auto is_blank = [&](const auto& row) { return row[column].content.empty(); };
    const auto has_key = [&](const auto& row) { return !std::isnan(row[column].key); };
    if (std::ranges::all_of(rows, is_blank)) continue;
    const char* kind = std::ranges::any_of(rows, has_key) ? "number" : "words";
    head += markup(R"(<th class="{}" scope="col"><button>{}</button></th>)", kind, titles[column]);
    for (std::size_t i = 0; i < rows.size(); ++i) lines[i] += cell_markup(rows[i][column], kind);
  }
  Markup body;
  for (const Markup& line : lines) body += markup("<tr>{}</tr>\n", line);
  return markup(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, body);
}

}  // namespace cultivar::html
