#pragma once

#include "mutators/operators/operator.h"
#include "mutators/reply/markdown.h"
#include "protocol/fields.h"

namespace cultivar {

inline std::string draft_request(Task::Reader /*task*/, ProposeJob::Reader job) {
  static constexpr std::string_view kAsk =
      "Write a new kernel from scratch. Work out what should limit each workload on this device, "
      "and choose a design that can approach that limit and differs in structure from any approach "
      "already tried. Correctness comes first: later attempts can refine a sound design.";
  const auto changing = [](std::string_view what) {
    return paragraph(fmt::format("{} The search has stalled, so {}.", kAsk, what));
  };
  switch (job.getDeparture()) {
    case Departure::ALGORITHM:
      return changing("use another algorithm: other passes, or another order of the arithmetic");
    case Departure::LAYOUT:
      return changing("use another layout: map the data to threads, tiles and vectors otherwise");
    case Departure::LANGUAGE:
      return changing("this one is in another language: use what that does best");
    case Departure::PLAIN:
      return paragraph(
          "Write the plainest correct kernel for this task, with no optimisation and no knobs. "
          "Others will be measured against it.");
    case Departure::STRUCTURE:
      break;
  }
  return paragraph(kAsk);
}

inline constexpr ModelOperator kDraft{
    .id = Operator::DRAFT, .request = draft_request, .takes_skills = true};

}  // namespace cultivar
