#pragma once

#include "mutators/operators/operator.h"
#include "mutators/reply/markdown.h"

namespace cultivar {

inline std::string crossover_request(Task::Reader /*task*/, ProposeJob::Reader /*job*/) {
  return paragraph(
      "Make one kernel that beats both of these. Work out from the sources, timings and profiles "
      "what each does better, launch by launch, and merge those techniques. Then work out what "
      "would limit the merged kernel, and also make the change that should gain most against that. "
      "If kernel B has nothing to add, make only that change. Edits apply to kernel A.");
}

inline constexpr ModelOperator kCrossover{
    .id = Operator::CROSSOVER,
    .request = crossover_request,
    .rate = [](SearchSettings::Reader settings) { return settings.getCrossoverRate(); },
    .takes_partner = true};

}  // namespace cultivar
