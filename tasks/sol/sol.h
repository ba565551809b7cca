#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"

namespace cultivar {

struct SolFiles {
  fs::path definition;
  fs::path workloads;
  fs::path folder;  ///< That of any other files, such as its inputs' values.
};

LoadedTask read_sol_files(const SolFiles& files);

/// Reads a definition.json, with the workload.jsonl beside it.
LoadedTask read_sol_problem(const FoundProblem& problem);

Artefact write_sol_solution(const Winner& winner);
Record<Verification> verify_with_sol(const Winner& winner, const fs::path& main,
                                     const fs::path& checkout, const HostPython& host);
Record<Submitted> submit_to_sol(const Winner& winner, const fs::path& main, const Ticket& ticket,
                                const SubmitOptions& options);

}  // namespace cultivar
