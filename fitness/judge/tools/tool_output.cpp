#include "fitness/judge/tools/tool_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kSanitizerMark = "=========";
constexpr std::size_t kMostReportLines = 6;

struct Counter {
  std::string_view name;
  double Throughput::* field;
};

constexpr std::array kCounters{
    Counter{"sm__throughput.avg.pct_of_peak_sustained_elapsed", &Throughput::compute},
    Counter{"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
            &Throughput::memory},
    Counter{"launch__waves_per_multiprocessor", &Throughput::waves},
    Counter{"dram__throughput.avg.pct_of_peak_sustained_elapsed", &Throughput::dram},
    Counter{"sm__warps_active.avg.pct_of_peak_sustained_active", &Throughput::occupancy},
};

bool has_any(std::string_view line, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return line.find(part) != std::string_view::npos; });
}

/// From the first line that has an opening mark, the lines that have a wanted one.
std::vector<std::string> report_in(std::string_view printed,
                                   std::initializer_list<std::string_view> opening,
                                   std::initializer_list<std::string_view> wanted) {
  std::vector<std::string> lines;
  for (std::string_view line : split(printed, '\n')) {
    const bool opens = has_any(line, opening);
    if (lines.size() == kMostReportLines || (opens && !lines.empty())) break;
    if (line.starts_with(kSanitizerMark)) line.remove_prefix(kSanitizerMark.size());
    if (lines.empty() ? opens : has_any(line, wanted))
      lines.push_back(one_line(line.substr(0, line.find(" at pc 0x")), 200));
  }
  return lines;
}

}  // namespace

std::optional<std::string> memory_error_in(std::string_view printed) {
  const auto lines = report_in(
      printed, {"= Invalid __", "-buffer-overflow on", "-buffer-underflow on", "-use-after-"},
      {"  at ", "by thread", "Access to", "Address 0x", " and is ", "READ of", "WRITE of",
       "kernel.cpp:", "is located"});
  return lines.empty() ? std::nullopt : std::optional{join(lines, "\n")};
}

std::optional<std::string> race_in(std::string_view printed) {
  const auto lines = report_in(printed, {"Error: Race reported"}, {" access at "});
  return lines.empty() ? std::nullopt : std::optional{clip(join(lines, " "), 400)};
}

std::string counter_names() {
  std::vector<std::string> names;
  names.reserve(kCounters.size());
  for (const Counter& counter : kCounters) names.emplace_back(counter.name);
  return join(names, ",");
}

std::string_view bare_name(std::string_view function) {
  function = function.substr(0, function.find('<'));
  return function.substr(function.rfind(':') + 1);
}

std::optional<Throughput> throughput_in(std::string_view printed) {
  Throughput found;
  for (const std::string_view line : split(printed, '\n')) {
    // Every field is quoted. A metric's name is followed by its unit and its value.
    const std::vector<std::string_view> pieces = split(line, '"');
    for (const auto& [name, field] : kCounters) {
      const auto at = std::ranges::find(pieces, name);
      if (pieces.end() - at > 4)
        found.*field = parse_number(replace_all(at[4], ",", "")).value_or(NAN);
    }
  }
  return std::isnan(found.compute + found.memory) ? std::nullopt : std::optional{found};
}

Bottleneck classify(const Throughput& throughput) {
  const double compute = std::fmax(throughput.compute, 0);
  const double memory = std::fmax(throughput.memory, 0);
  const Bottleneck larger = compute > memory ? Bottleneck::COMPUTE : Bottleneck::MEMORY;
  if (std::max(compute, memory) >= 80) return larger;
  if (std::max(compute, memory) < 60) {
    if (throughput.waves < 1) return Bottleneck::SMALL_GRID;
    // Arithmetic that nobody has counted could be the limit.
    return std::isnan(throughput.compute) ? Bottleneck::UNKNOWN : Bottleneck::LATENCY;
  }
  return std::abs(compute - memory) >= 10 ? larger : Bottleneck::BALANCED;
}

std::string describe(const Throughput& throughput) {
  std::string text = fmt::format("memory at {:.0f}% of its peak", throughput.memory);
  for (const auto& [name, percent] : {std::pair{"DRAM", throughput.dram},
                                      {"arithmetic", throughput.compute},
                                      {"occupancy", throughput.occupancy}}) {
    if (!std::isnan(percent)) text += fmt::format(", {} at {:.0f}%", name, percent);
  }
  return text;
}

}  // namespace cultivar
