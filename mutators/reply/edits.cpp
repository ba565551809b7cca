#include "mutators/reply/edits.h"

#include <algorithm>
#include <span>

#include "support/error.h"
#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t kMostQuotedLines = 12;
constexpr std::size_t kMostQuotedPlaces = 3;

struct Match {
  std::string_view text;  ///< In the source.
  std::size_t line;
  bool whole_lines = true;
};

std::string join_lines(Lines lines) { return join({lines.begin(), lines.end()}, "\n"); }

Lines without_blank_ends(Lines lines) {
  while (!lines.empty() && trim(lines.front()).empty()) lines = lines.subspan(1);
  while (!lines.empty() && trim(lines.back()).empty()) lines = lines.first(lines.size() - 1);
  return lines;
}

std::string_view indentation_of(std::string_view line) {
  return line.substr(0, line.find_first_not_of(" \t"));
}

std::string quote(Lines lines) {
  std::string quoted;
  for (const std::string_view line : lines.first(std::min(lines.size(), kMostQuotedLines))) {
    quoted += fmt::format("\n| {}", clip(line, 160));
  }
  return lines.size() > kMostQuotedLines ? quoted + "\n| ..." : quoted;
}

std::string quote_at(Lines source, std::size_t first, std::size_t count) {
  return fmt::format("\nFrom line {}:{}", first + 1,
                     quote(source.subspan(first, std::min(count, source.size() - first))));
}

template <typename Form>
std::vector<Match> line_matches(Lines source, Lines search, const Form& form) {
  std::vector<Match> matches;
  for (std::size_t first = 0; first + search.size() <= source.size(); ++first) {
    const Lines window = source.subspan(first, search.size());
    if (std::ranges::equal(window, search, {}, form, form)) {
      matches.push_back({{window.front().begin(), window.back().end()}, first});
    }
  }
  return matches;
}

/// Matches that may start or end within a line, though not within a word.
std::vector<Match> partial_matches(std::string_view source, std::string_view search) {
  const auto splits_word = [&](std::size_t at) {
    return at > 0 && at < source.size() && is_word_character(source[at - 1]) &&
           is_word_character(source[at]);
  };
  std::vector<Match> matches;
  for (std::size_t at = source.find(search);
       at != std::string_view::npos && matches.size() < kMostQuotedPlaces;
       at = source.find(search, at + 1)) {
    if (splits_word(at) || splits_word(at + search.size())) continue;
    const auto line = static_cast<std::size_t>(std::ranges::count(source.substr(0, at), '\n'));
    matches.push_back({source.substr(at, search.size()), line, false});
  }
  return matches;
}

/// How many characters two lines share at their starts and ends.
std::size_t likeness(std::string_view a, std::string_view b) {
  const auto head = std::ranges::mismatch(a, b).in1 - a.begin();
  const auto tail = std::mismatch(a.rbegin(), a.rend() - head, b.rbegin(), b.rend() - head).first;
  return head + (tail - a.rbegin());
}

std::size_t nearest_line(Lines source, Lines search) {
  std::vector<std::size_t> scores(source.size());
  for (std::size_t first = 0; first < source.size(); ++first) {
    for (std::size_t i = 0; i < search.size() && first + i < source.size(); ++i) {
      scores[first] += likeness(trim(source[first + i]), trim(search[i]));
    }
  }
  return std::ranges::max_element(scores) - scores.begin();
}

Match only_match(std::string_view source, const Edit& edit, std::size_t number) {
  const Lines search = without_blank_ends(edit.search);
  if (search.empty()) {
    throw InputError{
        "SEARCH block {} is empty; to insert, search for a neighbouring line and repeat it",
        number};
  }
  const std::vector<std::string_view> lines = split(source, '\n');
  std::vector<Match> matches = line_matches(lines, edit.search, std::identity{});
  if (matches.empty()) matches = line_matches(lines, search, trim);
  if (matches.empty()) matches = partial_matches(source, trim(join_lines(edit.search)));
  if (matches.size() == 1) return matches[0];

  if (matches.empty()) {
    throw InputError{
        "SEARCH block {} matches nothing; copy the lines exactly as the earlier blocks leave "
        "them.{}\nThe nearest lines follow.{}",
        number, quote(search), quote_at(lines, nearest_line(lines, search), search.size())};
  }
  std::string places;
  for (const Match& match : std::span{matches}.first(std::min(matches.size(), kMostQuotedPlaces))) {
    places += quote_at(lines, match.line - std::min<std::size_t>(match.line, 1), search.size() + 2);
  }
  throw InputError{"SEARCH block {} matches more than one place; add lines to tell them apart.{}{}",
                   number, quote(search), places};
}

/// The replacement, moved in or out by as much as the search had to be.
std::string fitted_replacement(const Edit& edit, const Match& match) {
  if (!match.whole_lines) return std::string{trim(join_lines(edit.replacement))};
  if (match.text == join_lines(edit.search)) return join_lines(edit.replacement);
  const std::string_view written = indentation_of(without_blank_ends(edit.search).front());
  std::vector<std::string> lines;
  for (const std::string_view line : without_blank_ends(edit.replacement)) {
    const bool moves = !line.empty() && line.starts_with(written);
    lines.emplace_back(moves ? indentation_of(match.text) : "")
        .append(line.substr(moves ? written.size() : 0));
  }
  return join(lines, "\n");
}

}  // namespace

std::string apply_edits(std::string_view source, const std::vector<Edit>& edits) {
  std::string edited{source};
  std::size_t number = 0;
  for (const Edit& edit : edits) {
    const Match match = only_match(edited, edit, ++number);
    const bool deletes_lines = match.whole_lines && edit.replacement.empty();
    edited.replace(match.text.data() - edited.data(), match.text.size() + (deletes_lines ? 1 : 0),
                   fitted_replacement(edit, match));
  }
  return edited;
}

}  // namespace cultivar
