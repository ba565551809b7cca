#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "support/error.h"

namespace cultivar {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string clip(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string{text};
  std::size_t end = limit - std::min<std::size_t>(limit, 3);
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return std::string{text.substr(0, end)}.append(limit - end >= 3 ? "..." : "");
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool c0 = (byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F;
    const bool c1 = byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    safe += c0 || c1 ? '?' : text[i];
    if (c1) ++i;
  }
  return safe;
}

std::string one_line(std::string_view text, std::size_t limit) {
  std::string line{trim(text)};
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return clip(printable(line), limit);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& other) { return edit_distance(word, other); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= 1 + (word.size() / 4)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("use one of: {}", join(known, ", "));
}

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

Seconds parse_duration(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  const std::vector<double> unit_seconds{1, 60, 3600, 86400};
  double total = 0;
  std::string_view rest = trim(text);
  do {
    const std::size_t at = rest.find_first_of(kUnits);
    const bool bare = at == std::string_view::npos;
    const std::optional<double> amount = parse_number(trim(rest.substr(0, at)));
    if (!amount || *amount < 0 || (bare && rest != trim(text))) {
      throw InputError{"'{}' is not a duration; write it like 90s, 15m, 8h or 1h30m", text};
    }
    total += *amount * (bare ? 1 : unit_seconds[kUnits.find(rest[at])]);
    rest.remove_prefix(bare ? rest.size() : at + 1);
  } while (!rest.empty());
  // A clock's nanoseconds overflow at nine times this.
  if (total > 1e9) throw InputError{"'{}' is over 31 years; write a shorter duration", text};
  return Seconds{total};
}

std::string format_duration(Seconds duration) {
  const long seconds = std::lround(duration.count());
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

std::string format_latency(double microseconds) {
  if (std::isnan(microseconds)) return "-";
  if (microseconds < 999.95) return fmt::format("{:#.4g} us", microseconds);
  if (microseconds < 999.95e3) return fmt::format("{:#.4g} ms", microseconds / 1e3);
  return fmt::format("{:#.4g} s", microseconds / 1e6);
}

std::string format_dollars(double usd) {
  return std::isnan(usd) ? "-" : fmt::format("${:.{}f}", usd, usd > 0 && usd < 0.01 ? 4 : 2);
}

std::string format_share(double share) {
  const bool would_round_away = (share > 0 && share < 0.01) || (share > 0.99 && share < 1);
  return std::isnan(share) ? "-" : fmt::format("{:.{}f}%", 100 * share, would_round_away ? 1 : 0);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace cultivar
