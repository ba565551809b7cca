#include "tasks/repository/graft.h"

#include <algorithm>

#include "support/text.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/graft_copies.h"

namespace cultivar {
namespace {

/// The lines that open the function, indented as `body` is.
std::string handing_over(const Recognition& call, const std::string& name,
                         const std::string& condition, std::string_view body) {
  const std::string_view line = body.substr(std::min(body.find_first_not_of('\n'), body.size()));
  const std::string step{body.starts_with('\n') ? line.substr(0, line.find_first_not_of(" \t"))
                                                : "  "};
  const std::string calling = fmt::format("{}({});", name, join(call.parameters, ", "));
  std::vector<std::string> lines = call.unpackings;
  if (!call.conditions.empty()) lines.push_back("if (" + join(call.conditions, " && ") + " &&");
  lines.push_back((call.conditions.empty() ? "if (" : "    ") + condition + ") {");
  lines.push_back(step + (call.returns_void ? calling : "return " + calling));
  if (call.returns_void) lines.push_back(step + "return;");
  lines.emplace_back("}");
  const std::string next = "\n" + step;
  if (call.unpackings.empty()) return next + join(lines, next);
  return next + "{" + next + step + join(lines, next + step) + next + "}";
}

}  // namespace

TextFiles graft(Task::Reader task, const TextFiles& base, const TextFiles& variant,
                std::string suffix, const DetourWriter& detour) {
  const std::string main = main_file_of(task);
  const Recognition call = recognise_call(task, base.at(main));
  const auto is_taken = [&](const auto& file) {
    return file.second.find(call.function + suffix) != std::string::npos;
  };
  while (std::ranges::any_of(base, is_taken) || std::ranges::any_of(variant, is_taken))
    suffix += "_again";
  const std::string name = call.function + suffix;
  auto [files, prototype, keeps_state] = copy_function(
      base, variant, call.function, recognise_call(task, variant.at(main)).prototype, suffix);

  const auto [helpers, condition] = detour(call, name, keeps_state);
  std::string& text = files.at(main);
  text.insert(call.body, handing_over(call, name, condition, text.substr(call.body, 100)));
  text.insert(call.start,
              fmt::format("\n{}\n{}{}", prototype, helpers, text[call.start] == '\n' ? "" : "\n"));
  return files;
}

bool can_graft(Task::Reader task, Kernel::Reader kernel) {
  try {
    recognise_call(task, unbundled(task, kernel).at(main_file_of(task)));
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace cultivar
