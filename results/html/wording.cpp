#include "results/html/wording.h"

#include <fmt/core.h>

#include <cctype>
#include <cmath>

#include "support/text.h"

namespace cultivar::html {
namespace {

/// A duel can prove a gain of 0.2%, which two places would hide.
int places_for(double ratio) {
  if (ratio < 1.1) return 3;
  if (ratio < 10) return 2;
  return ratio < 100 ? 1 : 0;
}

}  // namespace

std::string latency(double microseconds) {
  if (std::isnan(microseconds)) return kUnknown;
  return replace_all(format_latency(microseconds), "us", "µs");
}

std::string times(double ratio) {
  return std::isnan(ratio) ? kUnknown : fmt::format("{:.{}f}×", ratio, places_for(ratio));
}

std::string interval(double low, double high) {
  int places = places_for(low);
  while (places < 3 && high - low < std::pow(10, -places)) ++places;
  return fmt::format("95% interval {0:.{2}f}–{1:.{2}f}", low, high, places);
}

std::string percent(double share) { return std::isnan(share) ? kUnknown : format_share(share); }

std::string dollars(double usd) { return std::isnan(usd) ? kUnknown : format_dollars(usd); }

std::string grouped(std::uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string amount(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string heading(std::string name) {
  if (!name.empty()) name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
  return replace_all(name, "_", " ");
}

}  // namespace cultivar::html
