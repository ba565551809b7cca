#pragma once

#include "tasks/export/artefact.h"
#include "tasks/loaded_task.h"

namespace cultivar {

/// Reads each definition.json, with the workload.jsonl beside it.
void read_sol_problems(const std::vector<fs::path>& files, const Reading& reading,
                       const TakeTask& take);

Artefact write_sol_solution(const Winner& winner);
Record<Verification> verify_with_sol(const Winner& winner, const fs::path& main,
                                     const fs::path& checkout, const HostPython& host);
Record<Submitted> submit_to_sol(const Winner& winner, const fs::path& main, const Ticket& ticket,
                                const SubmitOptions& options);

}  // namespace cultivar
