#include "tasks/sol/input.h"

#include <cmath>
#include <limits>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/distribution.h"
#include "tasks/sol/safetensors.h"

namespace cultivar {
namespace {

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
    fits = dtype == Dtype::UINT8 ? std::in_range<std::uint8_t>(whole)
                                 : whole <= most && whole >= -most - 1;
    scalar.setInteger(whole);
  }
  if (!fits) value.refuse("this does not fit {}; declare a wider dtype", name_of(dtype));
}

void read_given(const Field& given, const Definition& definition, Argument::Reader argument,
                const std::vector<std::int64_t>& dims, Input::Builder input, InputChunks& pieces) {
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
    const auto hashes = store_tensor(given, definition.folder, argument.getDtype(), dims, pieces);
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

}  // namespace

std::string input_type(const Field& given) {
  if (const auto type = given.find("type")) {
    return type->choice({"random", "scalar", "safetensors", "custom"});
  }
  if (given.find("value")) return "scalar";
  return given.find("path") ? "safetensors" : "random";
}

Record<Input> read_input(const Field& line, const Definition& definition, Argument::Reader argument,
                         std::vector<std::int64_t> dims, Warnings& warnings, InputChunks& pieces) {
  const std::optional<Field> inputs = line.find("inputs");
  const std::optional<Field> given = inputs ? inputs->find(str(argument.getName())) : std::nullopt;
  return Record<Input>::build([&](Input::Builder input) {
    if (given && input_type(*given) != "random") {
      read_given(*given, definition, argument, dims, input, pieces);
    } else {
      input.setRandom(*distribution_of(argument, dims, definition.is_sampling));
      const Dtype dtype = argument.getDtype();
      if (dtype == Dtype::FLOAT4_E2M1 && !argument.getByValue()) pack_pairs(line, argument, dims);
      if (dtype == Dtype::FLOAT64 && input.getRandom().getKind() == Distribution::Kind::NORMAL) {
        warnings.add("input '{}' is random float64, which the official harness refuses",
                     argument.getName());
      }
    }
    fill(input.initDims(dims.size()), dims);
  });
}

}  // namespace cultivar
