#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"

/// Reports for people. Each ends in a newline, and holds nothing that could drive a terminal.
namespace cultivar {

std::string plain_text(TaskReport::Reader task);
std::string plain_text(CheckReport::Reader check);
std::string plain_text(BuildReport::Reader build);
std::string plain_text(Receipt::Reader receipt);
std::string plain_text(Summary::Reader search);
std::string plain_text(const std::vector<Record<VariantReport>>& variants);
std::string plain_text(const std::vector<Record<WorkerReport>>& workers);
/// Without the transcript.
std::string plain_text(ShowReport::Reader shown);

}  // namespace cultivar
