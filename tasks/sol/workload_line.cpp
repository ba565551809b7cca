#include "tasks/sol/workload_line.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/distribution.h"
#include "tasks/sol/safetensors.h"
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
                        "allow_negative_inf", "allow_non_finite", "max_relative_l2"},
                       "workload.jsonl: tolerance", warnings);
  for (const Field& field : given.members()) {
    const std::string& key = field.key();
    if (key == "max_atol") tolerance.setMaxAtol(read_bound(field));
    if (key == "max_rtol") tolerance.setMaxRtol(read_bound(field));
    if (key == "required_matched_ratio") tolerance.setRequiredMatchedRatio(read_fraction(field));
    if (key == "max_error_cap" && !field.is_null()) tolerance.setMaxErrorCap(read_bound(field));
    if (key == "max_relative_l2") tolerance.setMaxRelativeL2(read_bound(field));
    if (key == "allow_negative_inf") tolerance.setAllowNegativeInf(field.boolean());
    if (key == "allow_non_finite") tolerance.setAllowNonFinite(field.boolean());
  }
}

/// Stores the value as its dtype's kind, however it was written.
void read_scalar(const Field& value, Dtype dtype, Scalar::Builder scalar) {
  bool fits = true;
  if (dtype == Dtype::BOOL) {
    scalar.setBoolean(value.boolean());
  } else if (is_floating(dtype)) {
    const double real = value.is_boolean() ? static_cast<double>(value.boolean()) : value.number();
    fits = dtype == Dtype::FLOAT64 || std::isfinite(static_cast<float>(real));
    scalar.setReal(real);
  } else {
    const auto whole = value.is_boolean() ? std::int64_t{value.boolean()} : value.integer();
    const std::int64_t most = std::numeric_limits<std::int64_t>::max() >> (64 - 8 * size_of(dtype));
    fits =
        is_unsigned(dtype) ? whole >= 0 && whole / 2 <= most : whole <= most && whole >= -most - 1;
    scalar.setInteger(whole);
  }
  if (!fits) value.refuse("this does not fit {}; declare a wider dtype", name_of(dtype));
}

/// "random", "scalar", "safetensors" or "custom", for a member of a workload's "inputs".
std::string input_type(const Field& given) {
  if (const auto type = given.find("type")) {
    return type->choice({"random", "scalar", "safetensors", "custom"});
  }
  if (given.find("value")) return "scalar";
  return given.find("path") ? "safetensors" : "random";
}

void read_given(const Field& given, Definition& definition, Argument::Reader argument,
                const std::vector<std::int64_t>& dims, Input::Builder input) {
  const std::string type = input_type(given);
  if (type == "custom") {
    if (definition.task->getCustomInputs().size() == 0) {
      given.refuse("nothing makes this input; add \"custom_inputs_entrypoint\" to definition.json");
    }
    input.setCustom();
  } else if (type == "scalar") {
    if (!argument.getByValue()) {
      given.refuse(
          "this input is a tensor; for a scalar, set its shape in definition.json to null");
    }
    read_scalar(given.at("value", "0.5"), argument.getDtype(), input.initScalar());
  } else {
    if (argument.getByValue()) given.refuse("this input is a scalar; give it the type \"scalar\"");
    const auto hashes =
        store_tensor(given, definition.folder, argument.getDtype(), dims, definition.pieces);
    fill(input.initStored(hashes.size()), hashes);
  }
}

/// A random FP4 tensor's shape counts values, and two of them are packed into each stored element.
void pack_pairs(const Field& line, Argument::Reader argument, std::vector<std::int64_t>& dims) {
  if (dims.empty() || dims.back() % 2 != 0) {
    line.refuse("inputs.{}: random FP4 values are packed in pairs; make the last axis even",
                argument.getName());
  }
  dims.back() /= 2;
}

/// Where the workload on `line` gets one input from, given its declared dimensions. An input that
/// the line leaves out is random. Throws InputError.
void read_input(const Field& line, Definition& definition, Argument::Reader argument,
                std::vector<std::int64_t> dims, Input::Builder input) {
  const std::optional<Field> inputs = line.find("inputs");
  const std::optional<Field> given = inputs ? inputs->find(str(argument.getName())) : std::nullopt;
  if (given && input_type(*given) != "random") {
    read_given(*given, definition, argument, dims, input);
  } else {
    input.setRandom(*distribution_of(argument, dims, definition.is_sampling));
    const Dtype dtype = argument.getDtype();
    if (dtype == Dtype::FLOAT4_E2M1 && !argument.getByValue()) pack_pairs(line, argument, dims);
    if (dtype == Dtype::FLOAT64 && input.getRandom().getKind() == Distribution::Kind::NORMAL) {
      definition.warnings.add("input '{}' is random float64, which the official harness refuses",
                              argument.getName());
    }
  }
  fill(input.initDims(dims.size()), dims);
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

Record<Workload> read_workload(const Field& line, Definition& definition) {
  const Task::Reader task = *definition.task;
  Warnings& warnings = definition.warnings;
  warn_of_unknown_keys(line, {"uuid", "axes", "inputs", "tolerance"}, "workload.jsonl", warnings);
  const Field given_axes = line.at("axes", R"({"n": 1024})");
  const AxisValues axes = resolve_axes(task, given_axes);
  if (const auto given = line.find("inputs")) check_inputs(*given, task, warnings);

  return Record<Workload>::build([&](Workload::Builder workload) {
    auto values = workload.initAxes(task.getAxes().size());
    for (unsigned i = 0; const Axis::Reader axis : task.getAxes())
      values.set(i++, axes.at(str(axis.getName())));
    auto inputs = workload.initInputs(task.getInputs().size());
    for (unsigned i = 0; const Argument::Reader input : task.getInputs())
      read_input(line, definition, input, dims_of(input, axes, given_axes), inputs[i++]);
    workload.setId(line.at("uuid", R"("small")").name());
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
