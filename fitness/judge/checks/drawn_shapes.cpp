#include "fitness/judge/checks/drawn_shapes.h"

#include <algorithm>
#include <ranges>

#include "fitness/judge/checks/hard_inputs.h"
#include "fitness/judge/survey.h"
#include "fitness/judge/tools/sanitizers.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/shape_draw.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr unsigned kCasesForEachShape = 4;
constexpr int kReferenceCalls = 3;

/// Most shapes are kept to cases that take the first time to make, and the largest to the second.
constexpr Seconds kUsualCaseTime{0.02};
constexpr Seconds kLongestCaseTime{0.5};
constexpr std::uint64_t kMostUsualBytes = std::uint64_t{256} << 20;
constexpr std::uint64_t kMostSanitizedBytes = std::uint64_t{4} << 20;

/// Going by the largest workload. A product's work grows as the 1.5th power of its bytes.
std::uint64_t bytes_within(TaskContext& context, Seconds time) {
  const WorkloadState& largest = context.workloads().back();
  const double ratio = time / largest.case_time;
  const double bytes =
      static_cast<double>(largest.layout.bytes()) * (ratio > 1 ? std::pow(ratio, 1 / 1.5) : ratio);
  return static_cast<std::uint64_t>(bytes);
}

/// Empty if the task has no such shape.
std::optional<Record<Workload>> largest_shape(Task::Reader task) {
  std::vector<std::int64_t> values;
  for (const AxisRange::Reader range : task.getRanges()) values.push_back(range.getMax());
  return workload_at(task, task.getWorkloads()[0], values);
}

}  // namespace

DrawnShapes::DrawnShapes(TaskContext& context, std::string_view source) {
  const Task::Reader task = context.task();
  const std::uint64_t least = 2 * context.workloads().front().layout.bytes();
  const std::uint64_t most = std::max(
      least,
      std::min(context.room_for_drawn(), std::max(bytes_within(context, kLongestCaseTime),
                                                  2 * context.workloads().back().layout.bytes())));
  const std::uint64_t usual =
      std::clamp(std::min(bytes_within(context, kUsualCaseTime), kMostUsualBytes), least, most);
  const std::vector<Record<Workload>> drawn =
      draw_shapes(task, {.count = context.settings().getShapes(),
                         .most_bytes = most,
                         .usual_bytes = usual,
                         .source = source,
                         .seed = secret_number()});
  if (const auto largest = largest_shape(task); largest && bytes_of(task, **largest) > most) {
    notes_.insert(fmt::format("its ranges reach {}, which is too large or too slow to try here",
                              describe(task, **largest)));
  }
  if (drawn.empty()) return;

  context_ = context.with_drawn(drawn);
  context_->can_widen = context.can_widen;
  const double typical =
      std::ranges::max(context.workloads() | std::views::transform(&WorkloadState::typical_output));
  std::string refused;
  for (WorkloadState& workload : context_->workloads()) {
    if (try_survey(*context_, workload)) {
      workloads_.push_back(&workload);
      // A longer sum has larger values than any workload's, and errors to match.
      if (typical > 0) workload.layout.widen_atol(std::max(workload.typical_output / typical, 1.0));
    } else if (refused.empty()) {
      refused = workload.layout.label();
    }
  }
  if (workloads_.empty()) {
    throw blame_reference(task, fmt::format("gives no answer within its ranges, as on {}", refused),
                          "narrow `ranges` in cultivar.yaml to the shapes that it takes");
  }
  if (!refused.empty()) {
    notes_.insert(fmt::format(
        "the reference gives no answer at some shapes in its ranges, such as {}; narrow them",
        refused));
  }
}

Findings DrawnShapes::audit(Built::Reader kernel) {
  if (!context_) return {.notes = notes_};
  KernelSession session{*context_, kernel};
  session.load();
  for (const WorkloadState* workload : workloads_) {
    Examination exam{*context_, session, *workload, kCasesForEachShape};
    if (context_->task().getPolicy().getHardInputs() && workload->case_time < kUsualCaseTime) {
      try_hard_inputs(exam);
      try_varied_inputs(exam);
    }
    Microseconds reference{INFINITY};
    session.make_room([&] {
      const Case& secret = context_->draw_case(*workload);
      for (int i = 0; i < kReferenceCalls; ++i)
        reference = std::min(
            reference,
            context_->oracle().require(workload->layout, secret, {Manner::PLAIN}).reported());
    });
    if (session.failed()) break;
    const Microseconds shortest = context_->accelerator().shortest_call();
    timings_.push_back(Record<DrawnShape>::build([&](DrawnShape::Builder shape) {
      shape.setAxes(workload->layout.workload().getAxes());
      shape.setLatencyUs(std::max(exam.quickest, shortest).count());
      shape.setReferenceLatencyUs(std::max(reference, shortest).count());
    }));
  }
  Findings findings{session.leave(), notes_};
  if (findings.failure) {
    findings.failure->reason += ". That shape is no workload, but lies within the task's ranges";
  }
  return findings;
}

Findings DrawnShapes::sanitize(Built::Reader kernel,
                               const std::optional<Record<Built>>& instrumented) {
  std::vector<const WorkloadState*> small = workloads_;
  std::erase_if(
      small, [](const WorkloadState* each) { return each->layout.bytes() > kMostSanitizedBytes; });
  return small.empty() ? Findings{} : check_memory(*context_, kernel, instrumented, small);
}

}  // namespace cultivar
