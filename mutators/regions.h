#pragma once

#include <string>
#include <string_view>
#include <vector>

/// `EVOLVE-BLOCK-START` and `EVOLVE-BLOCK-END` comments, which bound what a model may change.
/// A region that is never ended runs to the end of the file.
namespace cultivar {

/// Lines, counted from zero, up to but not including `end`.
struct Hole {
  unsigned begin;
  unsigned end;
};

bool has_regions(std::string_view source);

/// The lines between the markers.
std::vector<Hole> regions_in(std::string_view source);

/// The source with nothing between its markers.
std::string frame_of(std::string_view source);

/// Throws InputError if `parent` has regions and `child` differs from it outside them, markers
/// included. Only spacing at the very start and end of the file is free.
void check_regions(std::string_view parent, std::string_view child);

}  // namespace cultivar
