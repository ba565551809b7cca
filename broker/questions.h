#pragma once

#include <string>

#include "broker/journal.h"
#include "protocol/wire.capnp.h"

/// Recording what is asked of models, what they answer, and what it costs.
namespace cultivar {

/// The most that the job can cost. NaN if the model has no price.
double reservation_for(Task::Reader task, ProposeJob::Reader job);

/// Dollars spent, and reserved for questions that have no answer yet.
double committed_usd(const Search& search);

/// Records the question, and returns its job's id. `repairs` may be null.
std::string record_question(Journal& journal, const Record<ProposeJob>& job,
                            const Attempt* repairs);

/// Charges the question's reservation for a try that may have been billed. If the budget cannot
/// cover another, that closes the question.
void record_lost_try(Journal& journal, const std::string& job);

/// Records the answer once, however often it arrives, and its child unless that is a duplicate.
void record_answer(Journal& journal, const std::string& job, Result::Proposed::Reader proposed);

}  // namespace cultivar
