#include "protocol/profile_text.h"

#include <cmath>

#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

const char* words_for(Bottleneck bottleneck) {
  switch (bottleneck) {
    case Bottleneck::MEMORY:
      return "bound by memory";
    case Bottleneck::COMPUTE:
      return "bound by arithmetic";
    case Bottleneck::BALANCED:
      return "bound by memory and arithmetic alike";
    case Bottleneck::LATENCY:
      return "bound by latency";
    case Bottleneck::SMALL_GRID:
      return "too few blocks to fill the device";
    case Bottleneck::UNKNOWN:
      break;
  }
  return "not bound by memory";
}

}  // namespace

std::string bottleneck_text(Profile::Reader profile) {
  return profile.hasEvidence()
             ? fmt::format("{} ({})", words_for(profile.getBottleneck()), profile.getEvidence())
             : "";
}

std::vector<std::vector<std::string>> launch_rows(capnp::List<Launch>::Reader launches) {
  std::vector<std::vector<std::string>> rows{{"time", "launches", "blocks", "threads", "registers",
                                              "spilled bytes", "shared bytes", "function"}};
  const auto known = [](std::uint64_t figure) {
    return figure == 0 ? "-" : std::to_string(figure);
  };
  for (const Launch::Reader each : launches) {
    rows.push_back({format_latency(each.getCount() > 0 ? each.getLatencyUs() : NAN),
                    known(each.getCount()), known(each.getBlocks()), known(each.getThreads()),
                    known(each.getRegisters()), std::to_string(each.getSpillBytes()),
                    std::to_string(each.getSharedBytes()), one_line(view(each.getName()), 120)});
  }
  return rows;
}

std::string stalls_text(Profile::Reader profile) {
  if (profile.getStalls().size() == 0) return "";
  std::string text =
      "Where the first function's warps were found, and what they mostly waited for:\n";
  for (const Stall::Reader each : profile.getStalls()) {
    text += fmt::format("  {:3.0f}%  {:<18} line {}: {}\n", 100 * each.getShare(), each.getReason(),
                        each.getLine(), one_line(view(each.getSource()), 120));
  }
  return text;
}

std::string ceilings_text(Survey::Reader survey) {
  const std::string bandwidth = fmt::format("{:.4g} GB/s", survey.getBytesPerSecond() / 1e9);
  const double flops = survey.getFlopsPerSecond();
  return std::isnan(flops) ? bandwidth
                           : fmt::format("{} and {:.4g} TFLOP/s", bandwidth, flops / 1e12);
}

}  // namespace cultivar
