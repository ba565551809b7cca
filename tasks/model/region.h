#pragma once

#include <optional>
#include <string_view>

#include "protocol/task.capnp.h"

/// A region is a task that `cultivar.capture` cut from a PyTorch model.
namespace cultivar {

/// The JSON by which `cultivar.apply` finds the region in a model. Empty for any other task.
std::optional<std::string_view> region_pattern(Task::Reader task);

/// That on which the model was captured, as the task's languages show.
Target region_target(Task::Reader task);

/// How often the model's examples call the region, which its workloads' weights count.
double calls_in_model(Task::Reader task);

}  // namespace cultivar
