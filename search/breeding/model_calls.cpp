#include "search/breeding/model_calls.h"

#include <algorithm>

#include "mutators/identity.h"
#include "mutators/prompt/prompt.h"
#include "mutators/reply/notes.h"
#include "population/conclusion.h"
#include "population/tries.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "search/births.h"
#include "support/lookup.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

/// For the markers that a provider puts around each message.
constexpr std::uint64_t kFramingTokens = 256;
/// And for what it tells a model about using tools.
constexpr std::uint64_t kToolTokens = 1024;

std::uint64_t most_output(const Population& population, ProposeJob::Reader job) {
  const ModelSettings::Reader settings = job.getSettings();
  return bills_past_cap(population, str(job.getModel()))
             ? std::max(settings.getMaxTokens(), settings.getContextTokens())
             : settings.getMaxTokens();
}

/// Sets the answer's outcome, which is the worker's unless the broker knows better, and records
/// any new child.
void review_reply(Journal& journal, const OpenQuestion& question, Proposal::Reader proposal,
                  Answer::Builder answer) {
  const Search& search = journal.search();
  const auto refuse = [&](Outcome outcome, const char* reason) {
    answer.setOutcome(outcome);
    answer.setReason(reason);
  };
  answer.setOutcome(proposal.getOutcome());
  answer.setReason(proposal.getReason());
  answer.setIdea(proposal.getIdea());
  answer.setSkill(proposal.getSkill());
  if (proposal.hasLesson()) answer.setLesson(proposal.getLesson());
  if (proposal.getOutcome() != Outcome::CHILD) return;
  if (proposal.getKernel().getFiles().size() == 0)
    return refuse(Outcome::NO_CODE, "it has no file");
  try {
    const KnobSpace readable{std::string{source_of(proposal.getKernel())}};
  } catch (const InputError& error) {
    return refuse(Outcome::BAD_KNOBS, error.what());
  }
  if (const VariantId twin = search.twin_of(identity_of(proposal.getKernel()));
      twin != kNoVariant) {
    // A model may answer with the kernel that it has just profiled or swept.
    const VariantId founder = search.family_of(twin).id();
    for (const TriedKernel& tried : search.attempts.at(question.attempt).tries) {
      if (tried.is_new && tried.variant == founder) return answer.setChild(founder);
    }
    answer.setTwin(twin);
    return refuse(Outcome::DUPLICATE, "the search already has this very kernel");
  }
  answer.setChild(journal.next_variant_id());
  found_family(journal, Record<Kernel>{proposal.getKernel()}, [&](Variant::Builder variant) {
    describe_child(variant, *question.request);
    variant.setIdea(proposal.getIdea());
    variant.setJob(answer.asReader().getJob());
  });
}

/// Likewise for a session, whose child is its best try, and records its notes.
void review_session(Journal& journal, const OpenQuestion& question,
                    Completion::SessionEnd::Reader end, Answer::Builder answer) {
  const Search& search = journal.search();
  const Attempt& attempt = search.attempts.at(question.attempt);
  const VariantId child = tries_used(attempt) > 0 ? best_child(search, attempt) : kNoVariant;
  answer.setEndsSession(true);
  answer.setOutcome(child == kNoVariant ? Outcome::NO_CODE : Outcome::CHILD);
  answer.setReason(end.getEnding());
  answer.setChild(child);
  if (child != kNoVariant) answer.setIdea(search.members.at(child).variant->getIdea());

  const Findings findings = findings_in(view(end.getNotes()));
  for (const auto& [kind, points] : {std::pair{Conclusion::Kind::WIN, findings.helped},
                                     {Conclusion::Kind::TRAP, findings.did_not_help}}) {
    for (const std::string& point : points) {
      journal.record([&, kind = kind](Entry::Builder entry) {
        entry.initConcluded().setKind(kind);
        entry.getConcluded().setSentence(point + std::string{kAgentsNote});
      });
    }
  }
}

double cost_of(Completion::Reader completion, Outcome outcome, ModelSettings::Reader prices,
               double reserved_usd) {
  if (!std::isnan(completion.getUsd())) return completion.getUsd();
  const Usage::Reader usage = completion.getUsage();
  const bool is_counted = usage.getInputTokens() > 0;
  const double price = is_counted || !completion.hasSession() ? price_of(prices, usage) : NAN;
  // A provider that counts no tokens may still have charged for all that was reserved.
  const bool is_unknown = completion.hasSession() ? std::isnan(price)
                                                  : !is_counted && (outcome != Outcome::REFUSED ||
                                                                    usage.getOutputTokens() > 0);
  return is_unknown && reserved_usd > 0 ? reserved_usd : price;
}

}  // namespace

bool bills_past_cap(const Population& population, const std::string& model) {
  const auto has_seen_it = [&](const Search& search) {
    return at_or_default(search.counters.models, model).passes_cap;
  };
  return reasons_past_cap(model) || std::ranges::any_of(population.searches(), has_seen_it);
}

double reservation_for(const Journal& journal, ProposeJob::Reader job) {
  // With no budget to keep, a session that does not say what it cost is better left unknown.
  if (job.hasSession())
    return journal.search().plan->getBudget().getUsd() > 0 ? job.getSession().getUsd() : NAN;
  const Record<Prompt> prompt = prompt_for(*journal.search().task, job);
  // No tokeniser makes more tokens than bytes.
  std::uint64_t input = prompt->getSystem().size() + prompt->getUser().size() + kFramingTokens;
  if (job.getWithTools() || job.hasConversation()) input = prompt.bytes().size() + kToolTokens;
  return price_of(job.getSettings(), *Record<Usage>::build([&](Usage::Builder most) {
                    most.setInputTokens(input);
                    most.setCacheWrittenTokens(input);
                    most.setOutputTokens(most_output(journal.population(), job));
                  }));
}

std::string record_question(Journal& journal, const Record<ProposeJob>& job,
                            const Attempt* repairs) {
  const Search& search = journal.search();
  std::string id = journal.job_id(fmt::format("{:04}", search.totals.questions + 1));
  const double reserved = reservation_for(journal, *job);
  journal.record([&](Entry::Builder entry) {
    Question::Builder question = entry.initAsked();
    question.setJob(id);
    question.setRequest(journal.keep(job));
    if (repairs != nullptr) question.setRepairs(repairs->id);
    if (!std::isnan(reserved)) question.setReservedUsd(reserved);
  });
  return id;
}

void record_failed_try(Journal& journal, const std::string& job, bool may_be_billed) {
  const auto question = journal.search().open_questions.find(job);
  if (question == journal.search().open_questions.end()) return;
  if (question->second.reserved_usd == 0 || !question->second.is_out) return;
  journal.record([&](Entry::Builder entry) {
    may_be_billed ? entry.setCharged(job) : entry.setReturned(job);
  });
}

bool record_next_try(Journal& journal, const std::string& job, ProposeJob::Reader request,
                     double most_usd) {
  const Search& search = journal.search();
  const OpenQuestion& question = search.open_questions.at(job);
  const double needed = std::fmax(reservation_for(journal, request), 0);
  const bool is_same = needed == question.reserved_usd;
  if (is_same && (needed == 0 || (question.is_out && !bills_each_try(view(request.getModel())))))
    return true;
  // The last try went out, and its worker was never heard from again.
  record_failed_try(journal, job, bills_each_try(search.attempts.at(question.attempt).model));

  if (most_usd > 0 && search.committed_usd() + needed > most_usd) {
    abandon_question(journal, job,
                     "it has no reply, and the dollar budget cannot cover another try");
    return false;
  }
  journal.record([&](Entry::Builder entry) {
    entry.initResent().setJob(job);
    entry.getResent().setReservedUsd(needed);
  });
  return true;
}

void abandon_question(Journal& journal, const std::string& job, const std::string& reason) {
  journal.record([&](Entry::Builder entry) {
    Answer::Builder answer = entry.initAnswered();
    answer.setJob(job);
    answer.setOutcome(Outcome::REFUSED);
    answer.setReason(reason);
    answer.setUsd(0);
    answer.setTranscript(journal.keep(Record<Transcript>{}));
  });
}

void record_answer(Journal& journal, const std::string& job, Result::Proposed::Reader proposed) {
  const Search& search = journal.search();
  const auto question = search.open_questions.find(job);
  if (question == search.open_questions.end()) return;
  const Completion::Reader completion = proposed.getTranscript().getCompletion();
  const std::string model = str(proposed.getTranscript().getModel());
  const auto prices = settings_for(model, search.plan->getSettings().getModel());
  const auto answer = Record<Answer>::build([&](Answer::Builder built) {
    built.setJob(job);
    built.setTranscript(journal.keep(Record<Transcript>{proposed.getTranscript()}));
    if (completion.hasSession()) {
      review_session(journal, question->second, completion.getSession(), built);
    } else {
      review_reply(journal, question->second, proposed.getProposal(), built);
    }
    built.setModel(model);
    built.setCalledTool(completion.getCalls().size() > 0);
    built.setUsage(completion.getUsage());
    built.setUsd(cost_of(completion, built.getOutcome(), *prices, question->second.reserved_usd));
  });
  journal.record([&](Entry::Builder entry) { entry.setAnswered(*answer); });
}

}  // namespace cultivar
