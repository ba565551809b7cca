#pragma once

#include <vector>

#include "population/population.h"
#include "protocol/report.capnp.h"
#include "tasks/load.h"

/// The records that commands print, as JSON or as text.
namespace cultivar {

Record<TaskReport> report_task(const LoadedTask& loaded, Target target,
                               const std::optional<Record<Survey>>& survey);

/// `evaluation` measured a kernel, then perhaps the reference.
Record<CheckReport> report_check(Task::Reader submitted, Evaluation::Reader evaluation,
                                 std::string_view rules);

Record<VariantReport> report_variant(const Search& search, VariantId id);

/// With an `archive`, it has the conversation that the variant's family came from.
Record<ShowReport> report_in_full(const Search& search, VariantId id, Archive* archive = nullptr);

/// The prompt and reply of a job that has been answered.
Record<Transcript> transcript_of(const Search& search, const std::string& job, Archive& archive);

/// With an `archive`, it has every prompt and reply.
Record<AttemptReport> report_attempt(const Search& search, const Attempt& attempt,
                                     Archive* archive = nullptr);

Record<SteeringReport> report_steering(const Search& search);

}  // namespace cultivar
