#pragma once

#include <vector>

#include "search/breeding/skill_learning.h"

/// The skills that a search has found.
namespace cultivar {

/// What was written down of a step that has a rederival, with its scope and evidence.
Record<Skill> lesson_of(const Search& search, const LearningProgress& progress, const Step& step);

/// The name of the candidate that this attempt gives, if it gives one.
std::string candidate_name(const Attempt& win);

/// From a search that learns, the lessons that reproduced. From any other, a candidate for each win
/// that was a model's own idea, and each learned skill that has won again, with that added to it.
std::vector<Record<Skill>> harvest(const Search& search);

}  // namespace cultivar
