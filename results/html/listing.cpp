#include "results/html/listing.h"

#include <algorithm>
#include <span>

#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/source/diff.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t kLongestOpenDiff = 30;

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  return split(text, '\n');
}

Lines fitting(Lines lines, std::size_t room) {
  std::size_t count = 0;
  for (; count < lines.size() && lines[count].size() < room; ++count)
    room -= lines[count].size() + 1;
  return lines.first(count);
}

Markup folded(const Markup& title, const Markup& code, std::size_t left_out, bool is_open) {
  Markup inside = markup(R"(<summary>{}</summary><div class="code">{}</div>)", title, code);
  if (left_out > 0) {
    inside += aside(markup("{} left out; <code>cultivar show ID --source</code> prints any kernel.",
                           amount(left_out, "more line")));
  }
  return is_open ? markup("<details open>{}</details>", inside)
                 : markup("<details>{}</details>", inside);
}

/// Lines that have the same mark.
Markup run_of(Lines lines) {
  Markup text;
  for (const std::string_view line : lines)
    text += markup("{} {}\n", line.substr(0, 1), line.substr(1));
  if (lines[0].starts_with('+')) return markup("<ins>{}</ins>", text);
  if (lines[0].starts_with('-')) return markup("<del>{}</del>", text);
  return lines[0].starts_with('@') ? markup("<i></i>") : markup("<span>{}</span>", text);
}

}  // namespace

Markup source_listing(std::string_view path, std::string_view source, std::size_t room) {
  const std::vector<std::string_view> lines = lines_of(source);
  const Lines shown = fitting(lines, room);
  Markup numbers;
  Markup text;
  for (std::size_t number = 0; const std::string_view line : shown) {
    numbers += markup("{}\n", ++number);
    text += markup("{}\n", line);
  }
  return folded(
      markup("<code>{}</code> {}", path, amount(lines.size(), "line")),
      markup(R"(<pre class="gutter" aria-hidden="true">{}</pre><pre><span>{}</span></pre>)",
             numbers, text),
      lines.size() - shown.size(), true);
}

Markup diff_listing(std::string_view path, std::string_view before, std::string_view after,
                    std::size_t room) {
  const std::string diff = line_diff(before, after);
  if (diff.empty()) return {};
  const std::vector<std::string_view> lines = lines_of(diff);
  const Lines shown = fitting(lines, room);
  Markup runs;
  for (auto first = shown.begin(); first != shown.end();) {
    const auto last = std::find_if(first, shown.end(),
                                   [&](std::string_view line) { return line[0] != (*first)[0]; });
    runs += run_of({first, last});
    first = last;
  }
  const auto marked = [&](char mark) {
    return std::ranges::count(lines, mark, [](std::string_view line) { return line[0]; });
  };
  return folded(markup(R"(<code>{}</code> <b class="good">+{}</b> <b class="bad">−{}</b>)", path,
                       marked('+'), marked('-')),
                markup(R"(<pre class="diff">{}</pre>)", runs), lines.size() - shown.size(),
                lines.size() <= kLongestOpenDiff);
}

}  // namespace cultivar::html
