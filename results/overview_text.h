#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"
#include "support/terminal.h"

namespace cultivar {

/// A table with a row for each search, over `footer`, as lines that fit the terminal.
/// Where there are too many, running searches are shown first.
std::vector<std::string> overview_lines(std::vector<Record<Summary>> searches,
                                        const std::string& footer, const Terminal& terminal);

/// "3 workers, 1 benched | 5 evaluations and 2 requests under way".
std::string fleet_text(Fleet::Reader fleet);

}  // namespace cultivar
