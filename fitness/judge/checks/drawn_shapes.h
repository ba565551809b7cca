#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// The part of an audit that holds a kernel to its task's ranges, at shapes that nobody has seen.
class DrawnShapes {
 public:
  /// `source` is the kernel's, whose numbers may be thresholds. Throws InputError if the reference
  /// runs at none of the shapes.
  DrawnShapes(TaskContext& context, std::string_view source);

  Findings audit(Built::Reader kernel);
  /// Under a sanitizer, at the small ones.
  Findings sanitize(Built::Reader kernel, const std::optional<Record<Built>>& instrumented);

  /// Of each shape that the audit has got through, smallest first.
  [[nodiscard]] const std::vector<Record<DrawnShape>>& timings() const { return timings_; }

 private:
  /// Null if the ranges hold no other shapes than the workloads'.
  std::unique_ptr<TaskContext> context_;
  std::vector<const WorkloadState*> workloads_;
  std::set<std::string> notes_;
  std::vector<Record<DrawnShape>> timings_;
};

}  // namespace cultivar
