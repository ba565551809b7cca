#include "tasks/kernel/joining.h"

#include <fmt/ranges.h>

#include <ranges>

#include "protocol/fields.h"
#include "support/source/enclosure.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"

namespace cultivar {

bool can_share_a_file(Kernel::Reader first, Kernel::Reader second) {
  return with_source(first, "") == with_source(second, "") &&
         (first.getLanguage() == Language::PYTHON ||
          library_configuration(source_of(first)) == library_configuration(source_of(second)));
}

TextFiles headers_of(Task::Reader task, Kernel::Reader kernel) {
  TextFiles headers;
  for (const auto files : {kernel.getFiles(), task.getHeaders()}) {
    for (const File::Reader file : files) headers[relative_path_of(file)] = str(file.getContent());
  }
  headers.erase(relative_path_of(kernel.getFiles()[0]));
  return headers;
}

std::string dispatching_function(Task::Reader task, Target target, const std::string& function,
                                 const std::vector<Branch>& branches) {
  const std::vector<Parameter> parameters = parameters_and_stream(task, target);
  const auto names = std::views::transform(parameters, &Parameter::name);
  std::string text =
      replace_all(signature_of(task, target), "void run(", "void " + function + "(") + " {\n";
  for (const auto& [condition, space] : branches) {
    text += fmt::format(
        "  {}{}\n", condition.empty() ? "" : fmt::format("if ({}) ", condition),
        space.empty() ? "return;"
                      : fmt::format("return {}::{}({});", space, function, fmt::join(names, ", ")));
  }
  return "\n" + text + "}\n";
}

}  // namespace cultivar
