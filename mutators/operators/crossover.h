#pragma once

#include "mutators/operators/operator.h"
#include "mutators/reply/markdown.h"

namespace cultivar {

inline std::string crossover_request(Task::Reader /*task*/, ProposeJob::Reader /*job*/) {
  return paragraph(
      "Combine these kernels into one that beats both. Work out from the sources, timings and "
      "profiles what each does better, launch by launch, and merge those techniques. Where each "
      "wins on different workloads and they cannot be merged, dispatch on shape. If kernel B has "
      "nothing to add, improve kernel A in your own way. Edits apply to kernel A.");
}

inline constexpr ModelOperator kCrossover{
    .id = Operator::CROSSOVER,
    .request = crossover_request,
    .rate = [](SearchSettings::Reader settings) { return settings.getCrossoverRate(); },
    .takes_partner = true};

}  // namespace cultivar
