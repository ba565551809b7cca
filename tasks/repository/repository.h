#pragma once

#include <string>
#include <vector>

#include "tasks/loaded_task.h"

/// A task whose kernel is a function in the user's own code, as `repository` in cultivar.yaml says.
namespace cultivar {

/// Whether the cultivar.yaml in this folder has that key. Throws InputError.
bool names_repository(const fs::path& folder);

/// The task with a copy of its repository, whose files are its start and, unless it has one in
/// Python, its reference. Throws InputError.
LoadedTask with_repository(LoadedTask loaded, const fs::path& folder);

/// The kernel that a checkout holds, or else a bundle, or one file in place of the repository's of
/// that name. Throws InputError.
Record<Kernel> load_repository_kernel(const fs::path& path, Task::Reader task);

/// The task of a repository that is its own reference, with the last commit's text of the files
/// that may change.
Record<Task> at_last_commit(const fs::path& root, const Record<Task>& task);

/// The files that may change and that are no longer in `root` as the task has them.
std::vector<std::string> changed_in(const fs::path& root, Task::Reader task);

}  // namespace cultivar
