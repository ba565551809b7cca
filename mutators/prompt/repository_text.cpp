#include "mutators/prompt/repository_text.h"

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"

namespace cultivar {

std::string repository_text(Task::Reader task, Target target) {
  const Repository::Reader repository = task.getRepository();
  const std::string main = main_file_of(task);
  std::vector<std::string> rules{
      fmt::format("Each file starts with a line like `#pragma file \"{}\"`, which is not part of "
                  "it. A whole file in a reply needs that line too. Put all whole files in one "
                  "code fence. A file that you leave out stays as it is, and you can add none.",
                  main),
      "Keep the function's name, signature and meaning for every caller, at other sizes and "
      "strides too. Leave what it does not use as it is, comments included, and keep to the style "
      "of the code. Prefer edits to a whole file.",
      "Put new helpers, constants and macros at the top level of a file or in a namespace, and "
      "change no class. Keep no state between calls unless it gains much."};
  if (main.ends_with(".c"))
    rules.push_back(fmt::format("`{}` is compiled as C, so a knob there is a `#define`.", main));
  if (target == Target::CUDA && !takes_stream(task, target))
    rules.emplace_back("Put all work on the default stream.");
  if (target == Target::CPU) {
    rules.emplace_back(
        "The repository builds with flags of its own. If those lack an extension, enable it with "
        "`__attribute__((target))` on a helper, and call that only if `__builtin_cpu_supports` "
        "it.");
  }
  return paragraph(
             "A kernel here is some files of a repository, and the winner goes back there as a "
             "patch. Do not define `run`. It is written for you, and calls the repository's "
             "function:") +
         fenced(fmt::format("{} {{\n  {};\n}}", signature_of(task, target), repository.getCall()),
                "cpp") +
         bullets(rules) +
         paragraph("A kernel must also pass the repository's own tests, which this command runs:") +
         fenced(view(repository.getTest()), "sh");
}

}  // namespace cultivar
