#include "app/device_classes.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

std::vector<std::string> classes_in(std::string_view list) {
  std::vector<std::string> classes;
  for (const std::string_view each : split(list, ',')) {
    std::string name = lower_case(trim(each));
    if (name.empty()) throw InputError{"--device cannot be '{}'; write it like h100,b200", list};
    if (std::ranges::count(classes, name) == 0) classes.push_back(std::move(name));
  }
  return classes;
}

/// A target's name stands for any of its classes.
bool is_target(std::string_view name) {
  return name == "cpu" || name == "cuda" || name == "neuron";
}

Target target_for(const std::string& device_class, Target own, std::optional<Target> given) {
  if (is_target(device_class)) return parse_enum<Target>(device_class, "target");
  if (device_class.starts_with("trn") || device_class.starts_with("inf")) return Target::NEURON;
  return given.value_or(own == Target::NEURON ? Target::CUDA : own);
}

/// Python that is not NKI is for any target but neuron.
bool is_for(Kernel::Reader kernel, Target target) {
  const std::optional<Target> needed = target_needed_by(kernel);
  return needed ? needed == target : target != Target::NEURON;
}

/// Throws InputError if there would be nothing to search with.
Record<Submission> on_class(const Record<Submission>& submission, const std::string& device_class,
                            Target target) {
  const Task::Reader task = submission->getTask();
  check_target(fmt::format("the reference of {}", task.getName()), task.getReference(), target);
  std::vector<Record<Submission::Start>> starts;
  for (const auto start : submission->getStarts()) {
    if (is_for(start.getKernel(), target)) starts.emplace_back(start);
  }
  if (starts.empty() && submission->getStarts().size() > 0 && submission->getModels().size() == 0) {
    throw InputError{
        "{} has no starting kernel for it, and no model to draft one; add --start FILE or --model",
        task.getName()};
  }
  return submission.with([&](Submission::Builder placed) {
    placed.setTarget(target);
    placed.setDeviceClass(is_target(device_class) ? "" : device_class);
    fill(placed.initStarts(starts.size()), starts);
  });
}

}  // namespace

std::vector<Record<Submission>> for_each_class(const std::vector<Record<Submission>>& submissions,
                                               std::string_view classes,
                                               std::optional<Target> given) {
  std::vector<Record<Submission>> placed;
  for (const Record<Submission>& submission : submissions) {
    for (const std::string& each : classes_in(classes)) {
      try {
        placed.push_back(
            on_class(submission, each, target_for(each, submission->getTarget(), given)));
      } catch (const InputError& error) {
        note("left out on {}: {}", each, error.what());
      }
    }
  }
  if (placed.empty()) throw InputError{"no task can be searched on {}; change --device", classes};
  return placed;
}

}  // namespace cultivar
