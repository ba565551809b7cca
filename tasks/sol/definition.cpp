#include "tasks/sol/definition.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/kernel_files.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"
#include "tasks/repository/repository.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMaxMembers = 128;
constexpr std::size_t kMaxRank = 16;

std::vector<Field> limited_members(const Field& object) {
  std::vector<Field> members = object.members();
  if (members.size() > kMaxMembers) {
    object.refuse("over the limit of {} entries; merge or remove some", kMaxMembers);
  }
  return members;
}

bool is_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string axis_type(const Field& field) {
  if (const auto type = field.find("type")) return type->choice({"var", "const", "expr"});
  if (field.find("value")) return "const";
  return field.find("expression") ? "expr" : "var";
}

void read_axis(const Field& field, Axis::Builder axis) {
  if (is_digits(field.key())) field.refuse("shapes would read this name as a size; rename it");
  axis.setName(field.key());
  axis.setDescription(field.text_at("description"));
  const std::string type = axis_type(field);
  if (type == "const") axis.setConstant(field.at("value", "4096").count());
  if (type == "expr") axis.setExpression(field.at("expression", R"("n // 2")").text());
}

Dtype read_dtype(const Field& field) {
  const std::string name = field.name();
  if (name == "float4_e2m1fn_x2") return Dtype::FLOAT4_E2M1;
  try {
    return parse_enum<Dtype>(name, "dtype");
  } catch (const InputError& error) {
    field.refuse("{}", error.what());
  }
}

std::vector<std::string> read_shape(const Field& field, const std::vector<std::string>& axes) {
  std::vector<std::string> shape;
  for (const Field& item : field.items()) {
    const std::string dim = item.is_number() ? std::to_string(item.count()) : item.name();
    if (!is_digits(dim) && std::ranges::find(axes, dim) == axes.end()) {
      item.refuse("'{}' is not declared under \"axes\"; {}", dim,
                  axes.empty() ? "add it there" : suggestion(dim, axes));
    }
    shape.push_back(dim);
  }
  if (shape.size() > kMaxRank) field.refuse("over the limit of {} axes; merge some", kMaxRank);
  return shape;
}

void read_argument(const Field& field, const std::vector<std::string>& axes,
                   Argument::Builder argument) {
  argument.setName(field.key());
  argument.setDescription(field.text_at("description"));
  argument.setDtype(read_dtype(field.at("dtype", R"("float32")")));
  const Field shape = field.at("shape", R"(["n"], or null for a scalar)");
  const auto dims = shape.is_null() ? std::vector<std::string>{} : read_shape(shape, axes);
  fill(argument.initShape(dims.size()), dims);
}

void refuse_shared_names(const std::vector<Field>& fields, const std::vector<Field>& others,
                         std::string_view other_kind) {
  for (const Field& field : fields) {
    if (std::ranges::find(others, field.key(), &Field::key) != others.end()) {
      field.refuse("{} has the same name; rename one", other_kind);
    }
  }
}

void read_signature(const Field& root, Task::Builder task) {
  constexpr std::string_view kTensor = R"({"x": {"shape": ["n"], "dtype": "float32"}})";
  const auto axes = limited_members(root.at("axes", R"({"n": {"type": "var"}})"));
  const auto inputs = limited_members(root.at("inputs", kTensor));
  const auto outputs = limited_members(root.at("outputs", kTensor));
  if (outputs.empty()) root.refuse("outputs: there is nothing to check; declare at least one");
  refuse_shared_names(inputs, axes, "an axis");
  refuse_shared_names(outputs, inputs, "an input");

  const std::vector<std::string> axis_names = root.at("axes", "").keys();
  task.initAxes(axes.size());
  task.initInputs(inputs.size());
  task.initOutputs(outputs.size());
  for (unsigned i = 0; i < axes.size(); ++i) read_axis(axes[i], task.getAxes()[i]);
  for (unsigned i = 0; i < inputs.size(); ++i) {
    read_argument(inputs[i], axis_names, task.getInputs()[i]);
    task.getInputs()[i].setByValue(!inputs[i].find("shape"));
    if (task.getInputs()[i].getByValue() && is_complex(task.getInputs()[i].getDtype()))
      inputs[i].refuse("a complex number is not passed by value; give it the shape []");
  }
  for (unsigned i = 0; i < outputs.size(); ++i) {
    read_argument(outputs[i], axis_names, task.getOutputs()[i]);
  }
}

std::vector<std::string> native_references(const fs::path& folder) {
  std::vector<std::string> names;
  for (const char* name : {"reference.cpp", "reference.cu"}) {
    if (is_file(folder / name)) names.emplace_back(name);
  }
  return names;
}

Record<Kernel> native_reference(const Field& definition, const fs::path& folder) {
  const std::vector<std::string> names = native_references(folder);
  if (names.empty()) {
    definition.refuse(
        "there is no reference; put Python source in a \"reference\" field, or write reference.cpp "
        "or reference.cu beside this file");
  }
  if (names.size() > 1) {
    definition.refuse("{} could each be the reference; keep one", join(names, " and "));
  }
  return load_kernel(folder / names.front());
}

/// What FlashInfer dumps has no `run`, and ends in a function such as `_rmsnorm_reference`.
std::string with_run(const std::string& source, const std::vector<std::string>& inputs) {
  constexpr std::string_view kDef = "\ndef ";
  const std::size_t last = source.rfind(kDef);
  if (last == std::string::npos || python_defines(source, "run")) return source;
  const std::size_t start = last + kDef.size();
  const std::string name = source.substr(start, source.find('(', start) - start);
  const auto parameters = python_parameters(source, name);
  if (!parameters || !name.ends_with("_reference")) return source;
  const bool by_name = std::ranges::all_of(
      inputs, [&](const std::string& input) { return std::ranges::count(*parameters, input) > 0; });
  std::vector<std::string> arguments = inputs;
  for (std::string& each : arguments) each = by_name ? fmt::format("{0}={0}", each) : each;
  return fmt::format("{}\n\ndef run({}):\n    return {}({})\n", source, join(inputs, ", "), name,
                     join(arguments, ", "));
}

/// Inputs are passed by position, so parameters in another order would get the wrong tensors.
Record<Kernel> python_reference(const Field& field, Task::Reader task) {
  const std::vector<std::string> inputs = names_of(task.getInputs());
  const std::string source = with_run(field.text(), inputs);
  const auto parameters = python_parameters(source, "run");
  if (!parameters) {
    field.refuse("there is no top-level `run`; write Python source with `def run({}):`",
                 join(inputs, ", "));
  }
  if (*parameters != inputs) {
    field.refuse("`run` takes ({}) but the inputs are ({}); use the same names in the same order",
                 join(*parameters, ", "), join(inputs, ", "));
  }
  return make_kernel(Language::PYTHON, source);
}

std::string custom_inputs_function(const Field& field, Kernel::Reader reference) {
  std::string name = field.name();
  if (reference.getLanguage() != Language::PYTHON) {
    field.refuse("custom inputs need a Python reference; add a \"reference\" field or remove this");
  }
  if (!python_parameters(source_of(reference), name)) {
    field.refuse("the reference has no top-level `{0}`; add `def {0}(axes, device):`", name);
  }
  return name;
}

/// Sets the reference and the custom input function of a task whose inputs are already set.
/// The reference is the definition's Python or, failing that, a native file in `folder`.
/// Throws InputError.
void read_reference(const Field& definition, const fs::path& folder, Task::Builder task,
                    Warnings& warnings) {
  if (const auto python = definition.find("reference")) {
    task.setReference(*python_reference(*python, task));
    for (const std::string& name : native_references(folder)) {
      warnings.add("{} is passed over, because definition.json has a \"reference\" field", name);
    }
  } else if (!names_repository(folder)) {
    task.setReference(*native_reference(definition, folder));
  }
  if (const auto entrypoint = definition.find("custom_inputs_entrypoint")) {
    task.setCustomInputs(custom_inputs_function(*entrypoint, task.getReference()));
  }
}

}  // namespace

void warn_of_unknown_keys(const Field& object, const std::vector<std::string>& known,
                          std::string_view place, Warnings& warnings) {
  for (const Field& member : object.members()) {
    if (std::ranges::find(known, member.key()) != known.end()) continue;
    warnings.add("{}: '{}' is ignored, as it is by the official harness; {}", place, member.key(),
                 known.empty() ? "remove it" : suggestion(member.key(), known));
  }
}

Definition read_definition(const fs::path& file, const fs::path& folder) {
  Warnings warnings;
  const Field root = Field::parse(read_task_file(file), file.string());
  warn_of_unknown_keys(
      root,
      {"name", "description", "axes", "inputs", "outputs", "reference", "custom_inputs_entrypoint",
       "op_type", "hf_id", "constraints", "tags", "check", "init"},
      "definition.json", warnings);
  const auto task = Record<Task>::build([&](Task::Builder built) {
    built.setName(root.at("name", R"("softmax")").name());
    built.setDescription(root.text_at("description"));
    read_signature(root, built);
    read_reference(root, folder, built, warnings);
  });
  return {task, folder, root.text_at("op_type") == "sampling", warnings};
}

}  // namespace cultivar
