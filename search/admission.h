#pragma once

#include <cstdint>

#include "protocol/wire.capnp.h"
#include "search/journal.h"

/// Taking in a submission: first checked whole, so that a refusal leaves no trace, then recorded.
namespace cultivar {

/// The search that the submission resumes, or null if it opens a new one.
/// Throws InputError if it cannot be taken.
const Search* check_submission(const Population& population, Submission::Reader submission);

/// Opens the next search, or opens again one that has measured nothing, whose task may have been
/// mended since.
void open_search(Ledger& ledger, SearchId id, Submission::Reader submission, std::uint32_t salt);

/// Records the submission's plan, and those of its starting kernels and conclusions that are new.
void adopt_submission(Journal& journal, Submission::Reader submission);

/// Records new budgets and settings. Throws InputError.
void amend_plan(Journal& journal, Control::Reader control);

/// Adds one more starting kernel to a search. Throws InputError.
void add_start(Journal& journal, Submission::Start::Reader start);

/// Throws InputError unless the search has ended.
void check_removable(SearchId id, State state);

}  // namespace cultivar
