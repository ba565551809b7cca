#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/wrapping.h"

/// A GPU MODE task's workloads are its cases, named "test-N" and "benchmark-N". Its glue defines
/// `_data(inputs, outputs)`, `_inputs_and_buffers(data)`, `_answer(outputs)` and
/// `_outputs(answer)`.
namespace cultivar {

/// The files that a task.yml names, and its cases as cases.json.
TextFiles gpu_mode_files(const fs::path& file);
LoadedTask read_gpu_mode_problem(const FoundProblem& problem);
/// Whether it is from GPU MODE, and its generator names the device.
bool needs_a_gpu(Task::Reader task);

Wrapping gpu_mode_wrapping(Task::Reader task);
Artefact write_submission(const Winner& winner);
Record<Verification> verify_with_gpu_mode(const Winner& winner, const fs::path& main,
                                          const fs::path& checkout, const HostPython& host);
Record<Submitted> submit_with_popcorn(const Winner& winner, const fs::path& main,
                                      const Ticket& ticket, const SubmitOptions& options);

}  // namespace cultivar
