#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"

/// An NKIBench task's inputs have the shapes that its kernels are given, and its outputs those
/// that `forward` returns.
namespace cultivar {

LoadedTask read_nkibench_problem(const FoundProblem& problem);

/// The kernels that the suite's summary.json pairs with this problem. Throws InputError.
std::vector<fs::path> nkibench_baselines(const fs::path& problem);

/// With the benchmark's name for the entry point changed to `run`. Empty if it has no such.
std::optional<std::string> with_entry_renamed(std::string_view source);
Artefact write_nkibench_kernel(const Winner& winner);

}  // namespace cultivar
