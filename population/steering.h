#pragma once

#include "population/search.h"

/// What a user's steering does to a search.
namespace cultivar {

/// Throws InputError, with the remedy, if the search cannot be steered so.
void check_steer(const Search& search, Steer::Reader steer);

/// Part of the fold. The steer has been checked.
void on_steered(Search& search, Steer::Reader steer);

bool has_banned_parent(const Search& search, Variant::Reader variant);

}  // namespace cultivar
