#pragma once

#include "tasks/export/artefact.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/loaded_task.h"

/// A GPU MODE task's workloads are its cases, named "test-N" and "benchmark-N". Its glue defines
/// `_data(inputs, outputs)`, `_inputs_and_buffers(data)`, `_answer(outputs)` and
/// `_outputs(answer)`.
namespace cultivar {

void read_gpu_mode_problems(const std::vector<fs::path>& files, const Reading& reading,
                            const TakeTask& take);
/// Whether it is from GPU MODE, and its generator names the device.
bool needs_a_gpu(Task::Reader task);

Wrapping gpu_mode_wrapping(Task::Reader task);
Artefact write_submission(const Winner& winner);
Record<Verification> verify_with_gpu_mode(const Winner& winner, const fs::path& main,
                                          const fs::path& checkout, const HostPython& host);
Record<Submitted> submit_with_popcorn(const Winner& winner, const fs::path& main,
                                      const Ticket& ticket, const SubmitOptions& options);

}  // namespace cultivar
