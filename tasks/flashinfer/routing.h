#pragma once

#include <optional>
#include <string>

#include "protocol/task.capnp.h"

namespace cultivar {

/// How the calls of one of FlashInfer's own functions reach a task's kernel.
struct Routing {
  std::string definition;     ///< The name by which FlashInfer looks for a solution.
  std::string obstacle;       ///< Why the kernel can take no such call, with the remedy. Or empty.
  std::optional<double> eps;  ///< Where the function has one, and the task's reference fixes it.
};

Routing routing_of(Task::Reader task);

}  // namespace cultivar
