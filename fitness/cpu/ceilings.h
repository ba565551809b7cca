#pragma once

/// What one core of this host can do at best. Each takes some milliseconds.
namespace cultivar::cpu {

/// Bytes read and written a second, beyond its L2.
double measure_bandwidth();

/// Float32 operations a second, with its widest vectors.
double measure_flop_rate();

}  // namespace cultivar::cpu
