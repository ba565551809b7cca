#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/clock.h"

namespace cultivar {

std::string_view trim(std::string_view text);

/// The pieces between separators, empty ones included. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

std::string lower_case(std::string_view text);

/// At most `limit` bytes, ending in "..." if cut. Never splits a UTF-8 character.
std::string clip(std::string_view text, std::size_t limit);

/// The text with the control characters that could drive a terminal replaced. Keeps \n and \t.
std::string printable(std::string_view text);

/// The text as one printable line of at most `limit` bytes.
std::string one_line(std::string_view text, std::size_t limit);

/// "did you mean 'x'?" for a near miss, otherwise "use one of: a, b, c".
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

/// The whole text as a finite number, or nothing.
std::optional<double> parse_number(std::string_view text);

/// Reads "90", "90s", "15m", "8h", "2d" or "1h30m". Throws InputError.
Seconds parse_duration(std::string_view text);

/// "42s", "3m05s" or "8h00m".
std::string format_duration(Seconds duration);

/// Four significant digits and a unit, such as "12.35 us". A NaN is "-".
std::string format_latency(double microseconds);

/// "$1.20" or "$0.0040". A NaN is "-".
std::string format_dollars(double usd);

/// "87%", or "99.6%" where rounding would give all or nothing. A NaN is "-".
std::string format_share(double share);

/// "1 call" or "3 calls".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace cultivar
