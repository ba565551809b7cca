#pragma once

#include <string>

#include "search/breeding/islands.h"
#include "search/work.h"

namespace cultivar {

/// Whether the attempt has failed in a way that another try may mend, and has tries left.
bool needs_repair(const Search& search, const Attempt& attempt);

/// Writes a request for a model: its operator, its parents and all that its prompt will show.
/// The parents are chosen as of now.
Record<ProposeJob> write_request(const Journal& journal, Islands& islands, const ModelWork& work,
                                 const std::string& model);

}  // namespace cultivar
