#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/kernel/python_text.h"

/// A repository's kernel is one text, a **bundle** of the files that may change, each under a line
/// `#pragma file "PATH"`. Edits, knobs and the store then treat it as any other source.
namespace cultivar {

/// Whether some line of the text opens a file.
bool is_bundle(std::string_view text);

/// The bundle `base`, with the files that `text` has in place of its own. Code under no such line
/// is the first file's. Throws InputError for a file that `base` lacks.
std::string overlaid(std::string_view base, std::string_view text);

/// Whether a file of this name is compiled by itself, and so is no header.
bool is_compiled(std::string_view path);

bool is_cuda_file(std::string_view path);

/// The path of the file that defines the repository's function.
std::string main_file_of(Task::Reader task);

/// The kernel of these files, and of the repository's own where one is left out.
Record<Kernel> bundle_of(Task::Reader task, const TextFiles& files = {});

/// Every file that may change, as this kernel has it.
TextFiles unbundled(Task::Reader task, Kernel::Reader kernel);

/// The same, with the line ends and the byte-order marks of the repository's own.
TextFiles as_saved(Task::Reader task, TextFiles files);

/// Those files as they were when the search began, byte for byte.
TextFiles untouched_files(Task::Reader task);

}  // namespace cultivar
