#pragma once

#include <string>
#include <vector>

#include "fitness/judge/oracle.h"

namespace cultivar {

struct StridedTask {
  Record<Task> task;
  std::vector<std::string> sentences;  ///< One for each input that has changed.
};

/// The task with the strides that its own generator gives its custom inputs. Strides that the task
/// declares stand. Throws InputError if the generator fails, unless it `may_refuse` a workload.
StridedTask with_generators_strides(const Record<Task>& task, Launcher& launcher,
                                    const Oracle::Setup& reference, bool may_refuse);

}  // namespace cultivar
