#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"
#include "protocol/skill.capnp.h"
#include "results/table.h"

/// Attempts, steering and skills for people, as in plain_text.h.
namespace cultivar {

/// Its skill, why that was offered, and what came of it.
std::vector<Row> facts_of(AttemptReport::Reader attempt);

std::string plain_text(AttemptReport::Reader attempt);
std::string plain_text(const std::vector<Record<AttemptReport>>& attempts);
std::string plain_text(Transcript::Reader transcript);
std::string plain_text(SteeringReport::Reader steering);
std::string plain_text(const std::vector<Record<Skill>>& skills);

}  // namespace cultivar
