#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/field.h"
#include "tasks/input_chunks.h"
#include "tasks/sol/definition.h"
#include "tasks/warnings.h"

namespace cultivar {

/// Reads one line of workload.jsonl. Throws InputError.
Record<Workload> read_workload(const Field& line, const Definition& definition, Warnings& warnings,
                               InputChunks& pieces);

}  // namespace cultivar
