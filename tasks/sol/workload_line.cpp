#include "tasks/sol/workload_line.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/input.h"
#include "tasks/sol/keys.h"
#include "tasks/sol/shapes.h"

namespace cultivar {
namespace {

double read_bound(const Field& field) {
  const double bound = field.number();
  if (bound < 0) field.refuse("found {}; write zero or more", bound);
  return bound;
}

double read_fraction(const Field& field) {
  const double fraction = field.number();
  if (fraction <= 0 || fraction > 1) {
    field.refuse("found {}; write a fraction above 0 and at most 1", fraction);
  }
  return fraction;
}

/// Only the cap may be null: elsewhere, falling back on a default would loosen the check unseen.
void read_tolerance(const Field& given, Tolerance::Builder tolerance, Warnings& warnings) {
  warn_of_unknown_keys(given,
                       {"max_atol", "max_rtol", "required_matched_ratio", "max_error_cap",
                        "allow_negative_inf", "max_relative_l2"},
                       "workload.jsonl: tolerance", warnings);
  for (const Field& field : given.members()) {
    const std::string& key = field.key();
    if (key == "max_atol") tolerance.setMaxAtol(read_bound(field));
    if (key == "max_rtol") tolerance.setMaxRtol(read_bound(field));
    if (key == "required_matched_ratio") tolerance.setRequiredMatchedRatio(read_fraction(field));
    if (key == "max_error_cap" && !field.is_null()) tolerance.setMaxErrorCap(read_bound(field));
    if (key == "max_relative_l2") tolerance.setMaxRelativeL2(read_bound(field));
    if (key == "allow_negative_inf") tolerance.setAllowNegativeInf(field.boolean());
  }
}

void check_inputs(const Field& given, Task::Reader task, Warnings& warnings) {
  warn_of_unknown_keys(given, names_of(task.getInputs()), "workload.jsonl: inputs", warnings);
  const std::vector<Field> inputs = given.members();
  const auto is_custom = [](const Field& input) { return input_type(input) == "custom"; };
  if (std::ranges::any_of(inputs, is_custom) && !std::ranges::all_of(inputs, is_custom)) {
    given.refuse("custom inputs cannot share a workload with other types; make them all custom");
  }
}

}  // namespace

Record<Workload> read_workload(const Field& line, const Definition& definition, Warnings& warnings,
                               InputChunks& pieces) {
  const Task::Reader task = *definition.task;
  warn_of_unknown_keys(line, {"uuid", "axes", "inputs", "tolerance"}, "workload.jsonl", warnings);
  const Field given_axes = line.at("axes", R"({"n": 1024})");
  const AxisValues axes = resolve_axes(task, given_axes);
  const std::optional<Field> given_inputs = line.find("inputs");
  if (given_inputs) check_inputs(*given_inputs, task, warnings);

  std::vector<std::int64_t> values;
  for (const Axis::Reader axis : task.getAxes()) values.push_back(axes.at(str(axis.getName())));
  std::vector<Record<Input>> inputs;
  for (const Argument::Reader input : task.getInputs()) {
    inputs.push_back(
        read_input(line, definition, input, dims_of(input, axes, given_axes), warnings, pieces));
  }

  return Record<Workload>::build([&](Workload::Builder workload) {
    workload.setId(line.at("uuid", R"("small")").name());
    fill(workload.initAxes(values.size()), values);
    fill(workload.initInputs(inputs.size()), inputs);
    auto outputs = workload.initOutputs(task.getOutputs().size());
    for (unsigned i = 0; i < outputs.size(); ++i) {
      const std::vector<std::int64_t> dims = dims_of(task.getOutputs()[i], axes, given_axes);
      fill(outputs[i].initDims(dims.size()), dims);
    }
    const Tolerance::Builder tolerance = workload.initTolerance();
    if (const auto given = line.find("tolerance")) read_tolerance(*given, tolerance, warnings);
  });
}

}  // namespace cultivar
