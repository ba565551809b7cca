#pragma once

#include "population/search.h"

namespace cultivar {

/// Adds to a new attempt's job what the search remembers: wins and traps, the other islands' bests,
/// what was tried on its parent, and the skills that fit. The job has all its other fields.
void add_prompt_context(ProposeJob::Builder job, const Search& search, std::uint64_t seed);

/// All that it may offer: those that it has harvested, and then its library's.
std::vector<Record<Skill>> skills_of(const Search& search);

/// The ideas that have been tried on the job's first parent or, if it has none, the drafts
/// and the wins.
void list_tried(ProposeJob::Builder job, const Search& search);

}  // namespace cultivar
