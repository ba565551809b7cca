#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// `EVOLVE-BLOCK-START` and `EVOLVE-BLOCK-END` comments, which bound what a model may change.
/// A region that is never ended runs to the end of the file.
namespace cultivar {

bool has_regions(std::string_view source);

/// For each, its first line and the one after its last, counted from zero and less the markers.
std::vector<std::pair<unsigned, unsigned>> regions_in(std::string_view source);

/// The source with nothing between its markers.
std::string frame_of(std::string_view source);

/// Throws InputError if `parent` has regions and `child` differs from it outside them, markers
/// included. Only spacing at the very start and end of the file is free.
void check_regions(std::string_view parent, std::string_view child);

}  // namespace cultivar
