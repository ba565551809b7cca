#pragma once

#include <string>

#include "protocol/wire.capnp.h"
#include "search/journal.h"

/// Recording what is asked of models, what they answer, and what it costs.
namespace cultivar {

/// Whether it is known, or has been seen, to bill more tokens than a request allows.
bool bills_past_cap(const Population& population, const std::string& model);

/// The most that the job can cost. NaN if the model has no price.
double reservation_for(const Journal& journal, ProposeJob::Reader job);

/// Records the question, and returns its job's id. `repairs` may be null.
std::string record_question(Journal& journal, const Record<ProposeJob>& job,
                            const Attempt* repairs);

/// A try has ended with no reply. Its reservation is charged, or else given back.
void record_failed_try(Journal& journal, const std::string& job, bool may_be_billed);

/// Reserves for asking an open question again, as `request`. If `most_usd` cannot cover that, it
/// closes the question and returns false.
bool record_next_try(Journal& journal, const std::string& job, ProposeJob::Reader request,
                     double most_usd);

/// Closes an open question with no reply, which counts against no model or island.
void abandon_question(Journal& journal, const std::string& job, const std::string& reason);

/// Records the answer once, however often it arrives, and its child unless that is a duplicate.
void record_answer(Journal& journal, const std::string& job, Result::Proposed::Reader proposed);

}  // namespace cultivar
