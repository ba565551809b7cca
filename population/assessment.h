#pragma once

#include <string>
#include <vector>

#include "population/search.h"
#include "protocol/report.capnp.h"

/// Whether a kernel is worth shipping: its time beside the best that the user already has.
namespace cultivar {

struct Baseline {
  std::string name;
  Measurement::Reader measurement;  ///< It is passed over unless its verdict is `pass`.
};

struct Baselines {
  Measurement::Reader reference;
  Measurement::Reader compiled;
  Measurement::Reader tf32;  ///< A baseline only where the policy allows lower precision.
  std::vector<Baseline> starts;
};

/// `task` is as its rules have it. `audit` is the measurement that has the kernel's drawn shapes.
Record<Assessment> assess(Task::Reader task, Measurement::Reader kernel, Measurement::Reader audit,
                          const Baselines& baselines);

/// Of a variant that has passed, by its search's latest measurements.
Record<Assessment> assess(const Search& search, const VariantState& member);

/// An export may cost more than its kernel alone, and then its own time gives the verdict.
Record<Assessment> assess_export(Assessment::Reader searched, double kernel_us,
                                 CheckReport::Reader exported);

/// How many times faster `kernel` is than `baseline`. Empty unless both were timed over several
/// rounds.
std::optional<Record<Speedup>> speedup_of(Measurement::Reader kernel, Measurement::Reader baseline);

/// NaN if it has no time there.
double latency_on(unsigned workload, Measurement::Reader measurement);

/// Gives a report's row the variable ones among a workload's axes.
template <typename RowBuilder>
void name_axes(RowBuilder row, Task::Reader task, capnp::List<std::int64_t>::Reader values) {
  std::vector<unsigned> variable;
  for (unsigned i = 0; i < task.getAxes().size(); ++i) {
    if (task.getAxes()[i].isVariable()) variable.push_back(i);
  }
  for (unsigned i = 0; AxisValue::Builder axis : row.initAxes(variable.size())) {
    axis.setName(task.getAxes()[variable[i]].getName());
    axis.setValue(values[variable[i++]]);
  }
}

}  // namespace cultivar
