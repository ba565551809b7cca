#pragma once

#include "mutators/operators/operator.h"
#include "mutators/reply/markdown.h"
#include "mutators/skills/lesson.h"
#include "protocol/fields.h"

namespace cultivar {

inline std::string simplify_request(Task::Reader /*task*/, ProposeJob::Reader /*job*/) {
  return paragraph(
      "An expert wrote this kernel, and you are taking it apart to learn from it. Remove exactly "
      "one optimisation, the one that would have been added last because no other depends on it. "
      "Keep all others, keep it correct, and leave no comment or name that hints at what is gone. "
      "In the IDEA line, give only the kind of optimisation that you removed and the place, not "
      "how it was done. If the kernel has no optimisation left, say so and give no code.");
}

inline std::string rederive_request(Task::Reader /*task*/, ProposeJob::Reader job) {
  return paragraph(
             "Make this kernel faster with the one optimisation named below. Then write it down as "
             "a skill that someone could apply to a kernel for a different task, in this form, "
             "before your code:") +
         lesson_form() +
         (job.getIdea().size() == 0 ? "" : paragraph("The optimisation: " + str(job.getIdea())));
}

inline std::string reproduce_request(Task::Reader /*task*/, ProposeJob::Reader /*job*/) {
  return paragraph(
      "Apply the skill above to this kernel, completely, and make no other optimisation.");
}

inline constexpr ModelOperator kSimplify{.id = Operator::SIMPLIFY, .request = simplify_request};
inline constexpr ModelOperator kRederive{.id = Operator::REDERIVE, .request = rederive_request};
inline constexpr ModelOperator kReproduce{.id = Operator::REPRODUCE, .request = reproduce_request};

}  // namespace cultivar
