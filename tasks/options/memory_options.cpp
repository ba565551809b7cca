#include <algorithm>

#include "protocol/fields.h"
#include "support/error.h"
#include "tasks/options/keys.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/expression.h"

namespace cultivar {
namespace {

constexpr double kMostSpanBytes = 0x1p40;

unsigned position_of(const std::string& name, const std::vector<std::string>& names) {
  return std::ranges::find(names, name) - names.begin();
}

unsigned tensor_named_by(const Option& option, Task::Reader task) {
  const unsigned input = option.choice(names_of(task.getInputs()));
  if (task.getInputs()[input].getByValue())
    option.refuse("'{}' is a scalar; name a tensor", option.text());
  return input;
}

/// Whether its values depend on where they lie, which a generator that fills a span cannot follow.
bool has_structure(Input::Reader input) {
  using enum Distribution::Kind;
  if (!input.isRandom()) return !input.isCustom();
  const Distribution::Kind kind = input.getRandom().getKind();
  return kind == CAUSAL_MASK || kind == RUNNING_SUM || kind == SOFTMAX;
}

void set_input_strides(const Option& entry, Task::Reader task, Workload::Builder workload,
                       unsigned index) {
  Input::Builder input = workload.getInputs()[index];
  if (has_structure(input))
    entry.refuse("this input cannot be strided; make it with custom_inputs_entrypoint instead");
  const std::vector<Option> items = entry.items();
  if (items.size() != input.getDims().size())
    entry.refuse("give one stride for each of its {} axes", input.getDims().size());
  auto strides = input.initStrides(items.size());
  double span = 0;
  for (unsigned axis = 0; axis < items.size(); ++axis) {
    strides.set(axis, count_in(items[axis], task, workload));
    span += static_cast<double>(strides[axis]) * static_cast<double>(input.getDims()[axis]);
  }
  if (span * static_cast<double>(size_of(task.getInputs()[index].getDtype())) > kMostSpanBytes)
    entry.refuse("these strides span over 1 TiB; use smaller ones");
}

}  // namespace

std::int64_t count_in(const Option& expression, Task::Reader task, Workload::Reader workload) {
  const std::string text = expression.text();
  std::int64_t value = 0;
  try {
    value = evaluate_axis(text, axis_values(task, workload));
  } catch (const InputError& error) {
    expression.refuse("{}", error.what());
  }
  if (value < 0) {
    expression.refuse("'{}' is {} on {}; make it zero or more", text, value,
                      describe(task, workload));
  }
  return value;
}

void set_constants(const Option& option, Task::Builder task) {
  for (const Option& item : option.items()) {
    task.getInputs()[tensor_named_by(item, task)].setConstant(true);
  }
}

void set_in_place(const Option& option, Task::Builder task) {
  const std::vector<std::string> outputs = names_of(task.asReader().getOutputs());
  for (const Option& entry : option.entries(outputs)) {
    const unsigned input = tensor_named_by(entry, task);
    const unsigned output = position_of(entry.key, outputs);
    bool alike = task.getInputs()[input].getDtype() == task.getOutputs()[output].getDtype();
    for (const Workload::Reader workload : task.asReader().getWorkloads()) {
      alike &= to_vector(workload.getInputs()[input].getDims()) ==
               to_vector(workload.getOutputs()[output].getDims());
    }
    if (!alike) entry.refuse("name an input with this output's dtype and shape");
    for (const Argument::Reader other : task.asReader().getOutputs()) {
      if (overwritten_by(task, other) == input) entry.refuse("that input is taken; name another");
    }
    task.getOutputs()[output].setOverwrites(entry.text());
  }
}

void set_strides(const Option& option, Task::Builder task) {
  const std::vector<std::string> inputs = names_of(task.asReader().getInputs());
  for (const Option& entry : option.entries(inputs)) {
    for (Workload::Builder workload : task.getWorkloads()) {
      set_input_strides(entry, task, workload, position_of(entry.key, inputs));
    }
    const std::vector<std::string> expressions = entry.texts();
    fill(task.getInputs()[position_of(entry.key, inputs)].initStrides(expressions.size()),
         expressions);
  }
}

void check_memory_options(const Option& latest, Task::Reader task) {
  for (const Argument::Reader output : task.getOutputs()) {
    const std::optional<unsigned> input = overwritten_by(task, output);
    if (input && (task.getInputs()[*input].getConstant() ||
                  task.getWorkloads()[0].getInputs()[*input].hasStrides())) {
      latest.refuse("'{}' is overwritten, so it cannot be constant or strided; drop one",
                    output.getOverwrites());
    }
  }
}

}  // namespace cultivar
