#include <cmath>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/describer.h"
#include "tasks/field.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostArguments = 2048;
constexpr std::size_t kMostRank = 16;
constexpr double kMostDescriptionBytes = 0x1p40;

std::vector<Field> items_at(const Field& object, const std::string& key) {
  return object.at(key, "[]").items();
}

const Field& item_at(const Field& object, const std::vector<Field>& items, std::size_t index) {
  if (index >= items.size()) object.refuse("a list is too short; report this as a bug");
  return items[index];
}

void read_axis(const Field& given, Axis::Builder axis) {
  axis.setName(given.at("name", "").name());
  axis.setDescription(given.text_at("description"));
  const std::string kind = given.at("kind", "").choice({"variable", "constant", "setting"});
  if (kind == "constant") axis.setConstant(item_at(given, items_at(given, "values"), 0).integer());
  if (kind == "setting") axis.setSetting();
}

std::vector<Record<Argument>> read_arguments(const Field& root, const std::string& key) {
  std::vector<Record<Argument>> arguments;
  for (const Field& given : items_at(root, key)) {
    if (arguments.size() == kMostArguments)
      root.refuse("over the limit of {} {}; split the model", kMostArguments, key);
    arguments.push_back(Record<Argument>::build([&](Argument::Builder argument) {
      argument.setName(given.at("name", "").name());
      argument.setDescription(given.text_at("description"));
      argument.setDtype(parse_enum<Dtype>(given.at("dtype", "").name(), "dtype"));
      argument.setOfModel(given.find("of_model").has_value());
      argument.setConstant(argument.getOfModel());
      argument.setByValue(!given.find("shape"));
      if (argument.getByValue()) return;
      std::vector<std::string> shape;
      for (const Field& dim : items_at(given, "shape")) shape.push_back(dim.name());
      fill(argument.initShape(shape.size()), shape);
    }));
  }
  return arguments;
}

std::vector<std::int64_t> read_dims(const Field& given, Argument::Reader argument) {
  std::vector<std::int64_t> dims;
  auto bytes = static_cast<double>(size_of(argument.getDtype()));
  for (const Field& dim : given.items()) {
    bytes *= std::max(static_cast<double>(dims.emplace_back(dim.count())), 1.0);
  }
  if (dims.size() > kMostRank || dims.size() != argument.getShape().size() ||
      bytes > kMostDescriptionBytes) {
    given.refuse("'{}' is over the limit of {} axes and 1 TiB; make it smaller", argument.getName(),
                 kMostRank);
  }
  return dims;
}

void read_input(const Field& given, Argument::Reader argument, Input::Builder input) {
  const std::vector<std::int64_t> dims = read_dims(given.at("dims", "[]"), argument);
  fill(input.initDims(dims.size()), dims);
  if (const auto random = given.find("random")) {
    Distribution::Builder distribution = input.initRandom();
    distribution.setKind(parse_enum<Distribution::Kind>(random->at("kind", "").name(), "kind"));
    if (const auto low = random->find("low")) distribution.setLow(low->number());
    if (const auto high = random->find("high")) distribution.setHigh(high->number());
  } else if (const auto scalar = given.find("scalar"); !scalar) {
    input.setCustom();
  } else if (argument.getDtype() == Dtype::BOOL) {
    input.initScalar().setBoolean(scalar->boolean());
  } else if (is_floating(argument.getDtype())) {
    input.initScalar().setReal(scalar->number());
  } else {
    input.initScalar().setInteger(scalar->integer());
  }
}

void read_workload(const Field& given, Task::Reader task, Workload::Builder workload) {
  const std::vector<Field> inputs = items_at(given, "inputs");
  workload.initInputs(task.getInputs().size());
  for (unsigned i = 0; i < task.getInputs().size(); ++i)
    read_input(item_at(given, inputs, i), task.getInputs()[i], workload.getInputs()[i]);

  const std::vector<Field> outputs = items_at(given, "outputs");
  workload.initOutputs(task.getOutputs().size());
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const std::vector<std::int64_t> dims =
        read_dims(item_at(given, outputs, i), task.getOutputs()[i]);
    fill(workload.getOutputs()[i].initDims(dims.size()), dims);
  }

  if (const auto flops = given.find("flops")) workload.setFlops(flops->number());
  const std::optional<Field> rule = given.find("tolerance");
  Tolerance::Builder tolerance = workload.initTolerance();
  tolerance.setRequiredMatchedRatio(1);
  tolerance.setByChecker(!rule);
  tolerance.setMaxAtol(rule ? rule->at("atol", "").number() : INFINITY);
  tolerance.setMaxRtol(rule ? rule->at("rtol", "").number() : 0);
}

}  // namespace

Record<Task> read_description(const std::string& json, const std::string& file) {
  const Field root = Field::parse(json, file);
  if (const auto refusal = root.find("refusal")) root.refuse("{}", refusal->text());
  const std::vector<Field> axes = items_at(root, "axes");
  const std::vector<Field> workloads = items_at(root, "workloads");
  const std::vector<Record<Argument>> inputs = read_arguments(root, "inputs");
  const std::vector<Record<Argument>> outputs = read_arguments(root, "outputs");
  if (outputs.empty() || workloads.empty()) root.refuse("it gives no output; return a tensor");

  return Record<Task>::build([&](Task::Builder task) {
    task.setDescription(root.text_at("description"));
    task.setGlue(root.text_at("glue"));
    fill(task.initInputs(inputs.size()), inputs);
    fill(task.initOutputs(outputs.size()), outputs);
    task.initAxes(axes.size());
    for (unsigned i = 0; i < axes.size(); ++i) read_axis(axes[i], task.getAxes()[i]);
    task.initWorkloads(workloads.size());
    for (unsigned i = 0; i < workloads.size(); ++i) {
      Workload::Builder workload = task.getWorkloads()[i];
      read_workload(workloads[i], task, workload);
      workload.initAxes(axes.size());
      for (unsigned axis = 0; axis < axes.size(); ++axis)
        workload.getAxes().set(axis, item_at(root, items_at(axes[axis], "values"), i).integer());
    }
  });
}

}  // namespace cultivar
