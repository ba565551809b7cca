#include "tasks/kernel/wrapping.h"

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"

namespace cultivar {
namespace {

constexpr const char* kAside = "cultivar_solution.py";

std::string ended(std::string_view text) {
  return std::string{text} + (text.ends_with('\n') ? "" : "\n");
}

}  // namespace

const std::string_view kWrappingMark =
    "\n\n# Cultivar calls the code above through what follows.\n";

bool is_wrapped(std::string_view source) {
  // An export may hold a wrapped kernel, and go on after it.
  const std::size_t mark = source.rfind(kWrappingMark);
  return mark != std::string_view::npos && python_defines(source, "run") &&
         python_defines(source.substr(mark), "run") &&
         !python_defines(source.substr(mark), "_call");
}

Record<Kernel> Wrapping::wrap(std::string_view solution) const {
  const bool clashes =
      (entry != "run" && python_defines(solution, "run")) || python_defines(solution, "prepare");
  const std::string head =
      clashes ? fmt::format("from cultivar_solution import {}\n", entry) : ended(solution);
  std::vector files{make_file("kernel.py", fmt::format("{}{}{}", head, kWrappingMark, tail))};
  if (clashes) files.push_back(make_file(kAside, ended(solution)));
  for (const auto& [path, content] : others) files.push_back(make_file(path, content));
  return make_kernel(Language::PYTHON, files);
}

std::optional<std::string> Wrapping::unwrap(Kernel::Reader kernel) const {
  const std::string_view source = source_of(kernel);
  const std::size_t mark = source.rfind(kWrappingMark);
  if (mark == std::string_view::npos ||
      trim(source.substr(mark + kWrappingMark.size())) != trim(tail))
    return std::nullopt;
  std::string head{source.substr(0, mark)};
  for (const File::Reader file : kernel.getFiles()) {
    if (file.getPath() != kAside) continue;
    std::string solution = str(file.getContent());
    if (trim(source_of(*wrap(solution))) != trim(source)) return std::nullopt;
    return solution;
  }
  return head;
}

}  // namespace cultivar
