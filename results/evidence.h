#pragma once

#include <string>

#include "protocol/export.capnp.h"
#include "results/reports.h"
#include "tasks/export/artefact.h"

namespace cultivar {

/// What an export needs of a variant. Throws InputError unless it has passed an audit.
Winner winner_of(const Search& search, VariantId id, Archive& archive);

/// All but what comes of verifying and submitting. `judged` is the artefact's evaluation.
Record<Evidence> evidence_for(const Winner& winner, ShowReport::Reader shown,
                              const Artefact& artefact, Evaluation::Reader judged,
                              std::string_view rules);

/// The harness's verdict, with our own time beside each of its times.
Record<Evidence> with_verification(const Record<Evidence>& evidence,
                                   Verification::Reader verification);

/// Whether it was exported, and nothing that was asked of a harness or a leaderboard went against
/// it.
bool went_well(Evidence::Reader evidence);

std::string plain_text(Evidence::Reader evidence);

Record<HarnessReport> report_harness(Verification::Reader verification);
std::string plain_text(HarnessReport::Reader report);

}  // namespace cultivar
