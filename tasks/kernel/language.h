#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/target_traits.h"

namespace cultivar {

struct LanguageFacts {
  Language language;
  std::string_view title;        ///< "CUDA C++"
  std::string_view suffix;       ///< ".cu"
  std::string_view fence;        ///< Its name on a Markdown code fence.
  std::string_view comment;      ///< "//"
  std::optional<Target> target;  ///< The only target that it runs on, if it is native.
};

const LanguageFacts& facts_of(Language language);

/// The language whose files end in `suffix`, such as ".cu".
std::optional<Language> language_with_suffix(std::string_view suffix);

/// Whether the task takes kernels in this language.
bool allows(Task::Reader task, Language language);

/// Throws InputError, naming `file`, unless the target can run this code.
void check_target(std::string_view file, Kernel::Reader code, Target target);

/// The same, for a kernel and not a reference.
void check_runnable(std::string_view file, Kernel::Reader kernel, Target target);

/// The same, and unless the task takes kernels in its language.
void check_language(std::string_view file, Kernel::Reader kernel, Task::Reader task, Target target);

Record<File> make_file(const std::string& path, const std::string& content);

/// The first file defines `run`.
Record<Kernel> make_kernel(Language language, const std::vector<Record<File>>& files);

/// A kernel of one file, named `kernel` plus the language's suffix.
Record<Kernel> make_kernel(Language language, const std::string& source);

/// Throws InputError for a path that leads out of its folder.
std::string relative_path_of(std::string_view name);
std::string relative_path_of(File::Reader file);

/// The text of the file that defines `run`.
std::string_view source_of(Kernel::Reader kernel);

/// The same kernel with that file's text replaced.
Record<Kernel> with_source(Kernel::Reader kernel, const std::string& source);

}  // namespace cultivar
