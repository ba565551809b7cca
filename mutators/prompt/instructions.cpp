#include "mutators/prompt/instructions.h"

#include <cmath>

#include "mutators/infill.h"
#include "mutators/prompt/overhaul.h"
#include "mutators/prompt/prompt.h"
#include "mutators/prompt/tools.h"
#include "mutators/regions.h"
#include "mutators/reply/markdown.h"
#include "mutators/skills/lesson.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/error.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::string_view kMutate =
    "Make this kernel faster with one planned optimisation. First work out from the timings what "
    "limits it on the workloads that matter: bandwidth, latency, arithmetic or fixed overhead. "
    "Then choose the one change that should gain most, and carry it out completely. Any knobs have "
    "been swept, so other values for them are not a change; keep them and add any that yours "
    "needs.";

constexpr std::string_view kOverhaul =
    "This kernel is far slower than it could be, so small steps from it would be wasted. Work out "
    "what should limit each workload on this device, and go straight to the design that can reach "
    "that limit, with every optimisation that it needs. Keep only what serves that design.";

constexpr std::string_view kCrossover =
    "Combine these kernels into one that beats both. Work out from the sources and timings what "
    "each does better, and merge those techniques. Where each wins on different workloads and they "
    "cannot be merged, dispatch on shape. Edits apply to kernel A.";

constexpr std::string_view kDraft =
    "Write a new kernel from scratch. Work out what should limit each workload on this device, "
    "and choose a design that can approach that limit and differs in structure from any approach "
    "already tried. Correctness comes first: later attempts can refine a sound design.";

constexpr std::string_view kRepairKernel =
    "This kernel failed. Find the cause of the latest failure and make the smallest fix that "
    "removes it, wherever the same mistake occurs. Keep the idea: do not fall back to a simpler "
    "method, add another optimisation or bring back an earlier failure.";

constexpr std::string_view kRepairReply =
    "Your last reply could not be used, for the reason above, so none of it was applied. Make the "
    "attempt again.";

constexpr std::string_view kInfill =
    "Make this kernel faster by rewriting one region of it, the lines below. All else stays as it "
    "is, so use only the names and headers that are already there.";

constexpr std::string_view kSimplify =
    "An expert wrote this kernel, and you are taking it apart to learn from it. Remove exactly one "
    "optimisation, the one that would have been added last because no other depends on it. Keep "
    "all others, keep it correct, and leave no comment or name that hints at what is gone. In the "
    "IDEA line, give only the kind of optimisation that you removed and the place, not how it was "
    "done. If the kernel has no optimisation left, say so and give no code.";

constexpr std::string_view kRederive =
    "Make this kernel faster with the one optimisation named below. Then write it down as a skill "
    "that someone could apply to a kernel for a different task, in this form, before your code:";

constexpr std::string_view kReproduce =
    "Apply the skill above to this kernel, completely, and make no other optimisation.";

constexpr std::string_view kPlainDraft =
    "Write the plainest correct kernel for this task, with no optimisation and no knobs. Others "
    "will be measured against it.";

/// Whether a repair follows a reply that made no kernel, rather than a kernel that failed.
bool follows_unusable_reply(ProposeJob::Reader job) {
  const auto parents = job.getParents();
  return job.getOperator() == Operator::REPAIR &&
         (parents.size() == 0 || std::isfinite(parents[0].getLatencyUs()));
}

std::string draft_text(Departure departure) {
  const auto changing = [](std::string_view what) {
    return paragraph(fmt::format("{} The search has stalled, so {}.", kDraft, what));
  };
  switch (departure) {
    case Departure::ALGORITHM:
      return changing("use another algorithm: other passes, or another order of the arithmetic");
    case Departure::LAYOUT:
      return changing("use another layout: map the data to threads, tiles and vectors otherwise");
    case Departure::LANGUAGE:
      return changing("this one is in another language: use what that does best");
    case Departure::PLAIN:
      return paragraph(kPlainDraft);
    case Departure::STRUCTURE:
      break;
  }
  return paragraph(kDraft);
}

std::string request_text(Task::Reader task, ProposeJob::Reader job) {
  const auto idea = [&](std::string_view label) {
    return job.getIdea().size() == 0 ? "" : paragraph(fmt::format("{}: {}", label, job.getIdea()));
  };
  switch (job.getOperator()) {
    case Operator::MUTATE:
      return paragraph(needs_overhaul(task, job) ? kOverhaul : kMutate);
    case Operator::CROSSOVER:
      return paragraph(kCrossover);
    case Operator::DRAFT:
      return draft_text(job.getDeparture());
    case Operator::REPAIR:
      return paragraph(follows_unusable_reply(job) ? kRepairReply : kRepairKernel) +
             idea("The idea to keep");
    case Operator::INFILL:
      return paragraph(kInfill) + fenced(around_hole(job).middle, facts_of(language_of(job)).fence);
    case Operator::SIMPLIFY:
      return paragraph(kSimplify);
    case Operator::REDERIVE:
      return paragraph(kRederive) + lesson_form() + idea("The optimisation");
    case Operator::REPRODUCE:
      return paragraph(kReproduce);
    case Operator::START:
    case Operator::KNOB:
    case Operator::SPLICE:
    case Operator::MIGRATE:
      break;
  }
  throw Error{"the {} operator uses no model, so it has no prompt", name_of(job.getOperator())};
}

std::string frame_text(ProposeJob::Reader job) {
  std::string text;
  if (job.hasFrame()) {
    text = paragraph("Write it within this frame:") +
           fenced(source_of(job.getFrame()), facts_of(language_of(job)).fence);
  } else if (job.getParents().size() == 0 ||
             !has_regions(source_of(job.getParents()[0].getKernel()))) {
    return "";
  }
  return text +
         paragraph(
             "Change only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END. The markers "
             "and everything outside them, knob values included, must stay the same byte for "
             "byte.");
}

std::string form_text(ProposeJob::Reader job) {
  if (job.getOperator() == Operator::INFILL) {
    return paragraph(
        "Reply with the IDEA line, then one code fence that holds only the lines that take the "
        "region's place.");
  }
  const bool has_choice = job.getAdvice().size() > 0 && job.getOperator() != Operator::REPRODUCE;
  const std::string choice =
      has_choice ? paragraph(
                       "Follow one of the skills above if its conditions hold and you know of "
                       "nothing better. After the IDEA line, write `SKILL: ` and its name, or "
                       "`SKILL: none`.")
                 : "";
  const bool may_edit = job.getParents().size() > 0 && job.getOperator() != Operator::DRAFT &&
                        !follows_unusable_reply(job);
  const std::string code =
      may_edit ? "edits or the whole file"
               : fmt::format("the whole {} file, not edits", facts_of(language_of(job)).title);
  return choice + paragraph(job.getWithTools()
                                ? fmt::format("In place of a written reply, call `{}` with your "
                                              "idea and {}.",
                                              kCheckTool, code)
                                : fmt::format("Reply with the IDEA line, then {}.", code));
}

}  // namespace

std::string instructions_for(Task::Reader task, ProposeJob::Reader job) {
  return section("Your job", request_text(task, job) + frame_text(job) + form_text(job));
}

}  // namespace cultivar
