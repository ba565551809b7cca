#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"
#include "protocol/skill.capnp.h"
#include "results/table.h"

/// Reports for people. Each ends in a newline, and holds nothing that could drive a terminal.
namespace cultivar {

std::string plain_text(TaskReport::Reader task);
std::string plain_text(CheckReport::Reader check);
/// One line on a check that is under way, and whose kernel has not failed so far.
std::string interim_text(Evaluation::Reader interim);
std::string plain_text(BuildReport::Reader build);
std::string plain_text(Receipt::Reader receipt);
std::string plain_text(Summary::Reader search);
std::string plain_text(const std::vector<Record<VariantReport>>& variants);
std::string plain_text(const std::vector<Record<WorkerReport>>& workers);
/// Without the transcript.
std::string plain_text(ShowReport::Reader shown);

/// Its skill, why that was offered, and what came of it.
std::vector<Row> facts_of(AttemptReport::Reader attempt);

std::string plain_text(AttemptReport::Reader attempt);
std::string plain_text(const std::vector<Record<AttemptReport>>& attempts);
std::string plain_text(Transcript::Reader transcript);
std::string plain_text(SteeringReport::Reader steering);
std::string plain_text(const std::vector<Record<Skill>>& skills);

}  // namespace cultivar
