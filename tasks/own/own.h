#pragma once

#include "tasks/export/artefact.h"

/// The forms in which a winner goes to the user's own code base. Each is guarded.
namespace cultivar {

/// A module with an operator, and a layer that keeps its weights prepared.
Artefact write_torch_module(const Winner& winner);
Record<Kernel> read_torch_module(const Winner& winner, const fs::path& main);
/// That module's text, which also holds these modules of `cultivar_export`.
std::string torch_module_source(const Winner& winner, std::vector<std::string> modules = {});

/// That module in a folder for Hugging Face's `kernels`, with a layer for its `kernelize`.
Artefact write_hf_kernel(const Winner& winner);

/// The kernel's files, and for a native one headers and a CMakeLists.txt.
Artefact write_source(const Winner& winner);
Record<Kernel> read_source(const Winner& winner, const fs::path& main);

/// A unified diff against the user's starting files.
Artefact write_patch(const Winner& winner);
/// The same for a repository, as the search left its files. This one alone has no guard.
Artefact write_unguarded_patch(const Winner& winner);
Record<Kernel> read_patch(const Winner& winner, const fs::path& main);

}  // namespace cultivar
