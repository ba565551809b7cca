#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Figures as a page prints them.
namespace cultivar::html {

/// Stands for a figure that is not known, which each of these takes as a NaN.
constexpr const char* kUnknown = "–";

/// "12.35 µs"
std::string latency(double microseconds);
/// "1.052×", "2.41×" or "118×"
std::string times(double ratio);
/// "95% interval 2.38–2.44"
std::string interval(double low, double high);
/// "87%"
std::string percent(double share);
/// "$1.25"
std::string dollars(double usd);
/// "12,345"
std::string grouped(std::uint64_t count);
/// "1 call" or "1,200 calls"
std::string amount(std::uint64_t count, std::string_view noun);
/// "compile_error" as "Compile error"
std::string heading(std::string name);

}  // namespace cultivar::html
