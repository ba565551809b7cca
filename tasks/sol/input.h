#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/field.h"
#include "tasks/input_chunks.h"
#include "tasks/sol/definition.h"
#include "tasks/warnings.h"

namespace cultivar {

/// "random", "scalar", "safetensors" or "custom", for a member of a workload's "inputs".
std::string input_type(const Field& given);

/// Where the workload on `line` gets one input from, given its declared dimensions. An input that
/// the line leaves out is random. Throws InputError.
Record<Input> read_input(const Field& line, const Definition& definition, Argument::Reader argument,
                         std::vector<std::int64_t> dims, Warnings& warnings, InputChunks& pieces);

}  // namespace cultivar
