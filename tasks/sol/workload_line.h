#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/field.h"
#include "tasks/sol/definition.h"

namespace cultivar {

/// Reads one line of workload.jsonl, adding to the definition's warnings and pieces.
/// Throws InputError.
Record<Workload> read_workload(const Field& line, Definition& definition);

}  // namespace cultivar
