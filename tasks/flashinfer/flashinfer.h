#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"

/// FlashInfer Trace, whose definitions and solutions are SOL-ExecBench's in another layout.
namespace cultivar {

/// Whether this is a data set's definitions/OP/NAME.json, or its definitions/NAME.json.
bool is_trace_definition(const fs::path& file);

/// Reads such a file, with the data set's workloads/OP/NAME.jsonl.
LoadedTask read_trace_problem(const FoundProblem& problem);

/// A folder for FLASHINFER_TRACE_APPLY_PATH, with one guarded solution.
Artefact write_flashinfer_solution(const Winner& winner);

}  // namespace cultivar
