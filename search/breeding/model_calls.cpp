#include "search/breeding/model_calls.h"

#include <algorithm>

#include "mutators/identity.h"
#include "mutators/prompt/prompt.h"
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

/// What providers charge for writing a prompt to their cache, over its usual price.
constexpr double kCacheWriteSurcharge = 0.25;

double price_of(ModelSettings::Reader settings, Usage::Reader usage) {
  const double input = settings.getInputUsdPerMillion();
  const double discount = std::fmax(input - settings.getCachedUsdPerMillion(), 0);
  return ((static_cast<double>(usage.getInputTokens()) * input) -
          (static_cast<double>(usage.getCacheReadTokens()) * discount) +
          (static_cast<double>(usage.getCacheWrittenTokens()) * input * kCacheWriteSurcharge) +
          (static_cast<double>(usage.getOutputTokens()) * settings.getOutputUsdPerMillion())) /
         1e6;
}

std::uint64_t most_output(const Population& population, ProposeJob::Reader job) {
  const ModelSettings::Reader settings = job.getSettings();
  return bills_past_cap(population, str(job.getModel()))
             ? std::max(settings.getMaxTokens(), settings.getContextTokens())
             : settings.getMaxTokens();
}

/// The worker's proposal, unless the broker knows better.
Record<Proposal> reviewed(const Search& search, Proposal::Reader proposal) {
  const auto refused = [&](Outcome outcome, const char* reason) {
    return Record<Proposal>{proposal}.with([&](Proposal::Builder changed) {
      changed.setOutcome(outcome);
      changed.setReason(reason);
    });
  };
  if (proposal.getOutcome() != Outcome::CHILD) return Record<Proposal>{proposal};
  if (proposal.getKernel().getFiles().size() == 0)
    return refused(Outcome::NO_CODE, "it has no file");
  try {
    const KnobSpace readable{std::string{source_of(proposal.getKernel())}};
  } catch (const InputError& error) {
    return refused(Outcome::BAD_KNOBS, error.what());
  }
  if (search.twin_of(identity_of(proposal.getKernel())) != kNoVariant) {
    return refused(Outcome::DUPLICATE, "the search already has this very kernel");
  }
  return Record<Proposal>{proposal};
}

}  // namespace

bool bills_past_cap(const Population& population, const std::string& model) {
  const auto has_seen_it = [&](const Search& search) {
    return at_or_default(search.counters.models, model).passes_cap;
  };
  return reasons_past_cap(model) || std::ranges::any_of(population.searches(), has_seen_it);
}

double reservation_for(const Journal& journal, ProposeJob::Reader job) {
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
  const Record<ProposeJob> request = question->second.request;
  const Record<Proposal> proposal = reviewed(search, proposed.getProposal());
  const Completion::Reader completion = proposed.getTranscript().getCompletion();
  const Usage::Reader usage = completion.getUsage();
  const std::string model = str(proposed.getTranscript().getModel());
  const auto prices = settings_for(model, search.plan->getSettings().getModel());

  const bool has_child = proposal->getOutcome() == Outcome::CHILD;
  const VariantId child = has_child ? journal.next_variant_id() : kNoVariant;
  if (has_child) {
    found_family(journal, Record<Kernel>{proposal->getKernel()}, [&](Variant::Builder variant) {
      variant.setOperator(request->getOperator());
      variant.setIsland(request->getIsland());
      variant.setIdea(proposal->getIdea());
      variant.setJob(job);
      auto parents = variant.initParents(request->getParents().size());
      for (unsigned i = 0; i < parents.size(); ++i)
        parents.set(i, request->getParents()[i].getId());
    });
  }
  journal.record([&](Entry::Builder entry) {
    Answer::Builder answer = entry.initAnswered();
    answer.setJob(job);
    answer.setOutcome(proposal->getOutcome());
    answer.setReason(proposal->getReason());
    answer.setIdea(proposal->getIdea());
    answer.setChild(child);
    if (proposal->getOutcome() != proposed.getProposal().getOutcome() &&
        proposal->getOutcome() == Outcome::DUPLICATE)
      answer.setTwin(search.twin_of(identity_of(proposal->getKernel())));
    answer.setModel(model);
    answer.setSkill(proposal->getSkill());
    if (proposal->hasLesson()) answer.setLesson(proposal->getLesson());
    answer.setCalledTool(completion.getCalls().size() > 0);
    answer.setUsage(usage);
    // A provider that counts no tokens may still have charged for all that was reserved.
    const bool uncounted =
        usage.getInputTokens() == 0 && question->second.reserved_usd > 0 &&
        (proposal->getOutcome() != Outcome::REFUSED || usage.getOutputTokens() > 0);
    answer.setUsd(!std::isnan(completion.getUsd()) ? completion.getUsd()
                  : uncounted                      ? question->second.reserved_usd
                                                   : price_of(*prices, usage));
    answer.setTranscript(journal.keep(Record<Transcript>{proposed.getTranscript()}));
  });
}

}  // namespace cultivar
