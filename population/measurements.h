#pragma once

#include "population/search.h"

/// The part of a search's fold that is about what devices found.
namespace cultivar {

/// Says whether that may have changed more than its own variants' families.
bool on_evaluated(Search& search, Entry::Evaluated::Reader evaluated);
void on_promoted(Search& search, VariantId id);

void choose_best(const Search& search, Family& family);
/// Finds the incumbent and the champion.
void choose_leaders(Search& search);

}  // namespace cultivar
