#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"

/// The copy of a repository that a search keeps, for its tests to run in.
namespace cultivar {

/// That file under `root` as the last commit has it, if there is one that has it.
std::optional<std::string> committed_text(const fs::path& root, const std::string& file);

/// The files under `root` that git tracks, less those that match one of git's patterns in
/// `excluded`, those that are named as secrets are, and links to anything but such a file.
/// Throws InputError.
std::set<std::string> tracked_files(const fs::path& root, const std::vector<std::string>& excluded);

/// Those files as they are on disk. Throws InputError if they are too large.
Record<Tree> read_tree(const fs::path& root, const std::set<std::string>& files);

void write_tree(const fs::path& folder, Tree::Reader tree);

}  // namespace cultivar
