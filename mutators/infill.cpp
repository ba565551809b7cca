#include "mutators/infill.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/source/tokens.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

using Lines = std::vector<std::string_view>;

constexpr unsigned kFewestLines = 3;
constexpr unsigned kMostLines = 120;

/// Blocks whose braces end and start lines, and that are a function or a loop, or hold one.
std::vector<Hole> brace_blocks(std::string_view source, const Lines& lines) {
  struct Open {
    unsigned line;
    bool has_loop = false;
  };
  std::vector<Hole> holes;
  std::vector<Open> open;
  for (const Token& token : tokens_of(source, Syntax::c)) {
    const auto line = static_cast<unsigned>(
        std::ranges::upper_bound(lines, token.text.data(), {}, &std::string_view::data) -
        lines.begin() - 1);
    if (token == "for" || token == "while") {
      for (Open& each : open) each.has_loop = true;
    }
    if (token == "{") open.push_back({line});
    if (token != "}" || open.empty()) continue;
    const Open block = open.back();
    open.pop_back();
    const std::string_view head = trim(lines[block.line]);
    const bool is_code = head.find(')') != std::string_view::npos && head.ends_with('{');
    const bool loops = block.has_loop || head.starts_with("for") || head.starts_with("while");
    if (is_code && trim(lines[line]).starts_with('}') && (loops || open.empty()))
      holes.push_back({block.line + 1, line});
  }
  return holes;
}

std::vector<Hole> function_bodies(const Lines& lines) {
  std::vector<Hole> holes;
  for (unsigned i = 0; i < lines.size(); ++i) {
    if (!lines[i].starts_with("def ")) continue;
    while (i + 1 < lines.size() && !trim(lines[i]).ends_with(':')) ++i;
    Hole body{i + 1, i + 1};
    for (unsigned j = i + 1; j < lines.size(); ++j) {
      if (trim(lines[j]).empty()) continue;
      if (lines[j][0] != ' ' && lines[j][0] != '\t') break;
      body.end = j + 1;
    }
    holes.push_back(body);
  }
  return holes;
}

std::string commented(std::string_view text, std::string_view mark) {
  std::string comment;
  for (const std::string_view line : split(trim(text), '\n'))
    comment += fmt::format("{} {}\n", mark, line);
  return comment;
}

}  // namespace

std::vector<Hole> holes_in(Kernel::Reader kernel) {
  const std::string_view source = source_of(kernel);
  std::vector<Hole> holes = regions_in(source);
  if (!holes.empty()) return holes;
  const Lines lines = split(source, '\n');
  holes = kernel.getLanguage() == Language::PYTHON ? function_bodies(lines)
                                                   : brace_blocks(source, lines);
  std::erase_if(holes, [](const Hole& hole) {
    return hole.end < hole.begin + kFewestLines || hole.end > hole.begin + kMostLines;
  });
  return holes;
}

Thirds around_hole(ProposeJob::Reader job) {
  return cut_lines(source_of(job.getParents()[0].getKernel()), job.getHole().getBegin(),
                   job.getHole().getEnd());
}

std::string filled_in(ProposeJob::Reader job, std::string_view middle) {
  const Thirds parts = around_hole(job);
  // Some models give the whole file all the same.
  if (trim(middle).starts_with(trim(parts.prefix))) return std::string{middle};
  middle = middle.substr(0, middle.find_last_not_of(" \t\n") + 1);
  return fmt::format("{}{}\n{}", parts.prefix, middle, parts.suffix);
}

std::string prefix_with_request(Task::Reader task, ProposeJob::Reader job) {
  const Thirds parts = around_hole(job);
  const std::string_view mark = facts_of(job.getParents()[0].getKernel().getLanguage()).comment;
  std::vector<std::string> facts{fmt::format("{}: {}", task.getName(), task.getDescription()),
                                 fmt::format("Tuned for {}.", job.getDevice().getName()),
                                 str(job.getStrategy())};
  std::ranges::copy(to_strings(job.getNotes()), std::back_inserter(facts));
  return commented(join(facts, "\n"), mark) + std::string{parts.prefix} +
         commented(fmt::format("This was too slow:\n{}The same, faster:", parts.middle), mark);
}

}  // namespace cultivar
