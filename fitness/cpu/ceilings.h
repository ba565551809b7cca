#pragma once

#include <cstddef>

/// What one core of this host can do at best. Each takes some milliseconds.
namespace cultivar::cpu {

/// Bytes read and written a second, by a copy that touches so many in all.
double measure_bandwidth(std::size_t footprint);

/// Float32 operations a second, with its widest vectors.
double measure_flop_rate();

}  // namespace cultivar::cpu
