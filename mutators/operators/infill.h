#pragma once

#include "mutators/infill.h"
#include "mutators/operators/operator.h"
#include "mutators/prompt/prompt.h"
#include "mutators/reply/markdown.h"
#include "tasks/kernel/language.h"

namespace cultivar {

inline std::string infill_request(Task::Reader /*task*/, ProposeJob::Reader job) {
  return paragraph(
             "Make this kernel faster by rewriting one region of it, the lines below. All else "
             "stays as it is, so use only the names and headers that are already there.") +
         fenced(around_hole(job).middle, facts_of(language_of(job)).fence);
}

inline double infill_rate(SearchSettings::Reader settings) {
  return (1 - settings.getCrossoverRate()) * settings.getInfillRate();
}

inline constexpr ModelOperator kInfill{
    .id = Operator::INFILL, .request = infill_request, .rate = infill_rate, .takes_region = true};

}  // namespace cultivar
