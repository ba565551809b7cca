#include "fitness/judge/tools/tool_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "protocol/fields.h"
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

constexpr std::string_view kSampleCount = "smsp__pcsamp_sample_count";
constexpr std::size_t kMostStalls = 8;
constexpr double kLeastStallShare = 0.03;

/// Of a row of Nsight Compute's CSV, in which each is quoted.
std::vector<std::string_view> fields_of(std::string_view row) {
  const std::vector<std::string_view> pieces = split(row, '"');
  std::vector<std::string_view> fields;
  for (std::size_t i = 1; i < pieces.size(); i += 2) fields.push_back(pieces[i]);
  return fields;
}

double number_in(std::string_view field) {
  return parse_number(replace_all(field, ",", "")).value_or(NAN);
}

/// A metric's name is followed by its unit and its value.
double metric_in(std::string_view printed, std::string_view name) {
  const std::size_t at = printed.find(fmt::format("\"{}\"", name));
  if (at == std::string_view::npos) return NAN;
  const auto fields = fields_of(printed.substr(at, printed.find('\n', at) - at));
  return fields.size() > 2 ? number_in(fields[2]) : NAN;
}

/// Fills in what a row of the source page says, given that page's titles.
void read_samples(const std::vector<std::string_view>& titles,
                  const std::vector<std::string_view>& row, double total, Stall::Builder stall) {
  constexpr std::string_view kReason = "stall_";
  double most = 0;
  for (std::size_t i = 0; i < titles.size(); ++i) {
    const double samples = number_in(row[i]);
    if (titles[i] == "# Samples") stall.setShare(static_cast<float>(samples / total));
    if (!titles[i].starts_with(kReason) || !(samples > most)) continue;
    most = samples;
    stall.setReason(replace_all(titles[i].substr(kReason.size()), "_sb", "_scoreboard"));
  }
}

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

std::string counter_names(bool with_stalls) {
  std::vector<std::string> names;
  if (with_stalls) names.emplace_back(kSampleCount);
  for (const Counter& counter : kCounters) names.emplace_back(counter.name);
  return join(names, ",");
}

std::string_view bare_name(std::string_view function) {
  function = function.substr(0, function.find('<'));
  return function.substr(function.rfind(':') + 1);
}

std::optional<Throughput> throughput_in(std::string_view printed) {
  Throughput found;
  for (const auto& [name, field] : kCounters) found.*field = metric_in(printed, name);
  return std::isnan(found.compute + found.memory) ? std::nullopt : std::optional{found};
}

std::vector<Record<Stall>> stalls_in(std::string_view printed, File::Reader file) {
  const double total = metric_in(printed, kSampleCount);
  const std::vector<std::string_view> lines = split(view(file.getContent()), '\n');
  std::vector<Record<Stall>> stalls;
  std::vector<std::string_view> titles;
  bool is_own = false;
  for (const std::string_view text : split(printed, '\n')) {
    const std::vector<std::string_view> row = fields_of(text);
    if (row.size() < 2) continue;
    if (row[0] == "File Path") is_own = row[1].ends_with("/" + str(file.getPath()));
    if (row[0] == "Line No") titles = row;
    const double line = number_in(row[0]);
    const bool is_in_file = line >= 1 && line <= static_cast<double>(lines.size());
    if (!is_own || !is_in_file || row.size() != titles.size()) continue;
    auto stall = Record<Stall>::build([&](Stall::Builder found) {
      found.setLine(static_cast<unsigned>(line));
      found.setSource(one_line(trim(lines[found.getLine() - 1]), 200));
      read_samples(titles, row, total, found);
    });
    if (stall->getShare() >= kLeastStallShare && total > 0) stalls.push_back(std::move(stall));
  }
  std::ranges::stable_sort(stalls, std::greater{}, [](auto& each) { return each->getShare(); });
  stalls.resize(std::min(stalls.size(), kMostStalls));
  return stalls;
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
