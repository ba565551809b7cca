#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/profile.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

/// Reading what sanitizers and profilers print.
namespace cultivar {

/// The lines that matter of the first bad access that compute-sanitizer or AddressSanitizer saw.
std::optional<std::string> memory_error_in(std::string_view printed);

/// The first error of compute-sanitizer's racecheck, as one line.
std::optional<std::string> race_in(std::string_view printed);

/// How near a kernel comes to its device's limits, in percent. NaN where that is not known.
struct Throughput {
  double compute = NAN;
  double memory = NAN;
  double waves = NAN;  ///< How many times its blocks fill the device.
  double dram = NAN;
  double occupancy = NAN;
};

/// What to ask Nsight Compute for, with commas between.
std::string counter_names(bool with_stalls);
/// The name by which it knows a function: with no namespace or template arguments.
std::string_view bare_name(std::string_view function);
/// From its CSV. Empty if it could not read the counters.
std::optional<Throughput> throughput_in(std::string_view printed);

/// From the same CSV: the lines of this file at which most samples fell, in that order. A line's
/// samples include those of the functions that are inlined there.
std::vector<Record<Stall>> stalls_in(std::string_view printed, File::Reader file);

/// By the rule of Nsight Compute's speed-of-light section.
Bottleneck classify(const Throughput& throughput);

/// "memory at 91% of its peak, arithmetic at 12%"
std::string describe(const Throughput& throughput);

}  // namespace cultivar
