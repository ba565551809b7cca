#include "mutators/reply/reply.h"

#include <algorithm>

#include "mutators/identity.h"
#include "mutators/infill.h"
#include "mutators/operators/operator.h"
#include "mutators/prompt/prompt.h"
#include "mutators/prompt/tools.h"
#include "mutators/regions.h"
#include "mutators/reply/edits.h"
#include "mutators/reply/markdown.h"
#include "mutators/reply/reply_parts.h"
#include "mutators/skills/lesson.h"
#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/repository/bundle.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostIdeaBytes = 500;
constexpr std::size_t kMostRefusalBytes = 500;

struct Reading {
  Outcome outcome;
  std::string reason;
  Record<Kernel> child;
};

struct Answer {
  std::string text;
  bool still_thinking = false;
};

/// The reply without its thinking. Some servers put the opening tag in the prompt.
Answer answer_in(std::string_view reply) {
  constexpr std::string_view kOpen = "<think>";
  constexpr std::string_view kClose = "</think>";
  if (const std::size_t close = reply.find(kClose); close < reply.find(kOpen)) {
    reply.remove_prefix(close + kClose.size());
  }
  Answer answer;
  while (!reply.empty()) {
    const std::size_t open = reply.find(kOpen);
    const std::size_t close = reply.find(kClose, open);
    answer.text += reply.substr(0, open);
    answer.still_thinking = open != std::string_view::npos && close == std::string_view::npos;
    reply.remove_prefix(close == std::string_view::npos ? reply.size() : close + kClose.size());
  }
  std::erase(answer.text, '\0');
  answer.text = replace_all(answer.text, "\r\n", "\n");
  return answer;
}

/// The kernel that a reply changes. It is empty if there is none.
Kernel::Reader base_of(ProposeJob::Reader job) {
  return job.getParents().size() > 0 ? job.getParents()[0].getKernel() : job.getFrame();
}

/// Throws InputError.
Record<Kernel> child_of(ProposeJob::Reader job, const ReplyParts& reply_parts) {
  const Language language = language_of(job);
  const auto parents = job.getParents();
  const Kernel::Reader parent = base_of(job);
  const std::string before = replace_all(source_of(parent), "\r\n", "\n");
  if (parents.size() == 0 && !is_bundle(before)) {
    if (reply_parts.file && job.hasFrame()) {
      check_regions(before, *reply_parts.file);
      return with_source(parent, *reply_parts.file);
    }
    if (reply_parts.file) return make_kernel(language, *reply_parts.file);
    throw InputError{"there is no {} kernel to edit; send the whole file in one code fence",
                     facts_of(language).title};
  }
  if (reply_parts.malformed_edit && !reply_parts.file_is_last) {
    throw InputError{
        "an edit is malformed; give each one the lines <<<<<<< SEARCH, ======= and "
        ">>>>>>> REPLACE, once each and in that order"};
  }
  std::string after =
      reply_parts.file_is_last ? *reply_parts.file : apply_edits(before, reply_parts.edits);
  if (is_bundle(before)) after = overlaid(before, after);
  check_regions(before, after);
  return with_source(parent, after);
}

Reading read_code(ProposeJob::Reader job, const ReplyParts& reply_parts) {
  if (!reply_parts.file && reply_parts.edits.empty() && !reply_parts.malformed_edit) {
    if (is_bundle(source_of(base_of(job)))) {
      return {Outcome::NO_CODE,
              "the reply has no SEARCH/REPLACE block and no whole file; start each whole file with "
              "its `#pragma file` line"};
    }
    return {Outcome::NO_CODE,
            fmt::format("the reply has no SEARCH/REPLACE block and no code that defines {} "
                        "run(...); send the whole file in one code fence",
                        language_of(job) == Language::PYTHON ? "def" : "extern \"C\" void")};
  }
  Record<Kernel> child;
  try {
    child = child_of(job, reply_parts);
  } catch (const InputError& error) {
    return {Outcome::BAD_EDIT, error.what()};
  }
  const std::string identity = identity_of(*child);
  for (const Parent::Reader parent : job.getParents()) {
    if (identity_of(parent.getKernel()) != identity) continue;
    return {Outcome::UNCHANGED,
            "the result differs from a kernel that you were given only in comments and spacing, if "
            "at all; change the code"};
  }
  try {
    const KnobSpace space{std::string{source_of(*child)}};
  } catch (const InputError& error) {
    return {Outcome::BAD_KNOBS, error.what()};
  }
  return {Outcome::CHILD, "", child};
}

std::string idea_of(ProposeJob::Reader job, const ReplyParts& reply_parts, Outcome outcome) {
  const bool kept = job.getOperator() == Operator::REPAIR && !trim(view(job.getIdea())).empty();
  std::string idea = one_line(kept ? view(job.getIdea()) : reply_parts.idea, kMostIdeaBytes);
  if (!idea.empty() || outcome != Outcome::CHILD) return idea;
  if (!reply_parts.first_sentence.empty())
    return one_line(reply_parts.first_sentence, kMostIdeaBytes);
  return fmt::format("no idea stated ({})", name_of(job.getOperator()));
}

/// Whatever form the reply took, as the text of a written one.
std::string written_form(Completion::Reader reply) {
  const auto calls = reply.getCalls();
  if (calls.size() > 0) return reply_from(calls[calls.size() - 1]);
  return reply.getIsMiddle() ? fenced(view(reply.getText())) : str(reply.getText());
}

/// The offered skill that the reply names, however it dresses that up. Empty if it names none.
std::string skill_of(ProposeJob::Reader job, const ReplyParts& reply_parts) {
  const auto advice = job.getAdvice();
  if (job.getOperator() == Operator::REPRODUCE && advice.size() > 0)
    return str(advice[0].getSkill().getName());
  const std::string said = lower_case(replace_all(reply_parts.skill, "`", ""));
  std::string named;
  for (const Advice::Reader each : advice) {
    const std::string name = str(each.getSkill().getName());
    if (said.starts_with(lower_case(name)) && name.size() > named.size()) named = name;
  }
  return named;
}

}  // namespace

Record<Proposal> read_reply(ProposeJob::Reader job, Completion::Reader reply) {
  Answer answer = answer_in(written_form(reply));
  const auto lesson =
      job.getOperator() == Operator::REDERIVE ? take_lesson(answer.text) : std::nullopt;
  ReplyParts reply_parts = parts_of_reply(
      answer.text, language_of(job) == Language::PYTHON ? Syntax::python : Syntax::c);
  if (model_operator(job.getOperator()).takes_region && reply_parts.last_code) {
    reply_parts.file = filled_in(job, *reply_parts.last_code);
    reply_parts.file_is_last = true;
  }
  const Reading reading = [&]() -> Reading {
    if (reply.getEnding() == Completion::Ending::REFUSED) {
      const std::string cause = one_line(view(reply.getText()), kMostRefusalBytes);
      return {Outcome::REFUSED, fmt::format("the request was refused: {}",
                                            cause.empty() ? "no cause was given" : cause)};
    }
    if (reply.getEnding() == Completion::Ending::TRUNCATED || answer.still_thinking ||
        reply_parts.unclosed) {
      return {Outcome::TRUNCATED,
              "the reply was cut off before its end; think and write more briefly, and close every "
              "code fence and edit"};
    }
    return read_code(job, reply_parts);
  }();

  return Record<Proposal>::build([&](Proposal::Builder proposal) {
    proposal.setOutcome(reading.outcome);
    proposal.setIdea(idea_of(job, reply_parts, reading.outcome));
    proposal.setSkill(skill_of(job, reply_parts));
    if (lesson) proposal.setLesson(**lesson);
    if (reading.outcome == Outcome::CHILD) {
      proposal.setKernel(*reading.child);
    } else {
      proposal.setReason(reading.reason);
    }
  });
}

}  // namespace cultivar
