#include "fitness/build/diagnostics.h"

#include <algorithm>
#include <set>

#include "fitness/function_name.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostErrors = 5;
constexpr std::size_t kMostWarnings = 20;
constexpr std::size_t kMostLinesAfter = 5;
constexpr std::size_t kLineBytes = 300;
constexpr std::size_t kMostBytes = 4000;
constexpr std::size_t kMostFunctions = 64;

bool has(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

/// What an error line says, without its place. Empty for any other line.
std::string_view complaint_in(std::string_view line) {
  if (line.starts_with(' ') || line.starts_with("collect2")) return {};
  for (const std::string_view mark : {"error:", "error #", "error   :", "fatal   :",
                                      "undefined reference", "multiple definition"}) {
    if (has(line, mark)) return line.substr(line.find(mark));
  }
  return {};
}

/// The last step of a chain of templates, which is in the kernel's own files.
bool is_origin_for_nvcc(std::string_view line) {
  return has(line, "instantiation of") && has(line, " at line ") &&
         has(line.substr(line.rfind(" at line ")), " of ") &&
         !has(line.substr(line.rfind(" at line ")), " of /");
}

/// Quoted source, or the place in the kernel that led into a header.
bool is_context(std::string_view line) {
  if (has(line, "ptxas") || has(line, "bytes stack frame") || has(line, "instantiation of") ||
      has(line, "detected during") || trim(line).empty())
    return false;
  return line.starts_with(' ') || (has(line, "note:") && !line.starts_with('/'));
}

/// The number just before `unit`, or zero.
std::uint32_t count_of(std::string_view line, std::string_view unit) {
  if (!has(line, unit)) return 0;
  const std::string_view before = line.substr(0, line.find(unit));
  const double count = parse_number(before.substr(before.rfind(' ') + 1)).value_or(0);
  return static_cast<std::uint32_t>(std::clamp<double>(count, 0, UINT32_MAX));
}

}  // namespace

std::string errors_in(std::string_view output) {
  std::vector<std::string> kept;
  std::set<std::string_view> complaints;
  std::string_view origin;
  std::size_t room = 0;
  bool wanted = false;
  for (const std::string_view line : split(output, '\n')) {
    if (has(line, "required from here")) origin = line;
    if (const std::string_view complaint = complaint_in(line); !complaint.empty()) {
      wanted = complaints.insert(complaint).second && complaints.size() <= kMostErrors;
      room = wanted ? kMostLinesAfter : 0;
      if (wanted && !origin.empty()) kept.push_back(clip(std::exchange(origin, {}), kLineBytes));
      if (wanted) kept.push_back(clip(line, kLineBytes));
    } else if (wanted && is_origin_for_nvcc(line)) {
      kept.push_back(fmt::format("  instantiated{}", line.substr(line.rfind(" at line "))));
    } else if (room > 0 && is_context(line)) {
      --room;
      kept.push_back(clip(line, kLineBytes));
    } else if (line.starts_with('/')) {
      room = 0;
    }
  }
  if (complaints.size() > kMostErrors) {
    kept.push_back(fmt::format("(and {} more)", complaints.size() - kMostErrors));
  }
  return printable(clip(kept.empty() ? trim(output) : join(kept, "\n"), kMostBytes));
}

std::vector<std::string> warnings_in(std::string_view output) {
  std::vector<std::string> kept;
  for (const std::string_view line : split(output, '\n')) {
    const bool warns = has(line, "warning:") || has(line, "warning #") || has(line, "warning :") ||
                       has(line, "Performance Loss");
    // The system's headers and our shim are not the author's to mend.
    if (!warns || line.starts_with('/') || line.starts_with("cultivar_signature")) continue;
    const std::string warning = one_line(line, kLineBytes);
    if (kept.size() < kMostWarnings && std::ranges::count(kept, warning) == 0)
      kept.push_back(warning);
  }
  return kept;
}

std::vector<Record<Launch>> functions_in_usage(std::string_view output) {
  std::vector<Record<Launch>> functions;
  std::string symbol;
  for (const std::string_view whole : split(output, '\n')) {
    const std::string_view line = trim(whole);
    if (line.starts_with("Function ")) symbol = replace_all(split(line, ' ')[1], ":", "");
    if (!line.starts_with("REG:") || functions.size() == kMostFunctions) continue;
    const std::string counts = replace_all(line, ":", " ");
    functions.push_back(Record<Launch>::build([&](Launch::Builder function) {
      function.setName(function_name(symbol));
      // Each figure stands just before the next one's name.
      function.setRegisters(count_of(counts, " STACK"));
      function.setSpillBytes(count_of(counts, " SHARED"));
    }));
  }
  return functions;
}

std::vector<Record<Launch>> functions_in(std::string_view output) {
  std::vector<Record<Launch>> functions;
  std::string symbol;
  std::uint32_t spilled = 0;
  for (const std::string_view line : split(output, '\n')) {
    const auto quoted = split(line, '\'');
    if (has(line, "Compiling entry function") && quoted.size() > 1) {
      symbol = quoted[1];
      spilled = 0;
    }
    spilled = std::max(spilled, count_of(line, " bytes spill stores"));
    if (symbol.empty() || !has(line, ": Used ") || functions.size() == kMostFunctions) continue;
    functions.push_back(Record<Launch>::build([&](Launch::Builder function) {
      function.setName(function_name(std::exchange(symbol, {})));
      function.setRegisters(count_of(line, " registers"));
      function.setSpillBytes(spilled);
      function.setSharedBytes(count_of(line, " bytes smem"));
    }));
  }
  return functions;
}

}  // namespace cultivar
