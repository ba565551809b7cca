#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

struct ShapeDraw {
  unsigned count;
  /// The largest shape in the ranges is cut down to so many bytes of tensors,
  std::uint64_t most_bytes;
  /// and every other to so many, unless the value that it was drawn for needs more.
  std::uint64_t usual_bytes;
  /// A kernel's text. It may change its ways at any number that stands there.
  std::string_view source;
  std::uint64_t seed;
};

/// Up to `count` different shapes from the task's ranges, none of them a workload's. The first are
/// the ranges' ends. The rest are, in turn, a workload with one axis changed, at or beside a number
/// in the source or a power of two, odd, and anywhere.
std::vector<Record<Workload>> draw_shapes(Task::Reader task, const ShapeDraw& draw);

}  // namespace cultivar
