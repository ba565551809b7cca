#include "fitness/judge/checks/audit.h"

#include <algorithm>

#include "fitness/judge/checks/hard_inputs.h"
#include "fitness/judge/checks/streams.h"
#include "protocol/rules.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// A spread of workloads up to this size is audited, then others until this time is up.
constexpr std::uint64_t kMostAuditedBytes = std::uint64_t{1} << 30;
constexpr Seconds kTimeForAudit{10};
constexpr unsigned kCases = 8;

Record<FromRunner> trace_call(Examination& exam) {
  const Case& secret = exam.session.make_case(
      [&]() -> const Case& { return exam.context.fresh_case(exam.workload); });
  return exam.session.checked_call(exam.workload, secret, {Manner::TRACED}).reply;
}

/// SOL-ExecBench cannot time a kernel whose calls differ in what they give the device.
void require_same_work(Examination& exam, const std::vector<std::string>& first) {
  for (unsigned call = 0; call < kCases && !first.empty(); ++call) {
    const std::vector<std::string> later = to_strings(trace_call(exam)->getWork());
    std::vector<std::string> differences;
    std::ranges::set_symmetric_difference(first, later, std::back_inserter(differences));
    if (exam.session.failed() || differences.empty()) continue;
    exam.session.fail(Failure{
        Verdict::WRONG,
        fmt::format("its calls differ by {}, so SOL-ExecBench cannot time it; issue the same "
                    "kernels, copies and memsets in every call",
                    one_line(differences[0], 300))});
  }
}

}  // namespace

std::vector<const WorkloadState*> spread_of_workloads(TaskContext& context,
                                                      std::uint64_t most_bytes) {
  const std::vector<WorkloadState>& all = context.workloads();
  const std::size_t count = std::max<std::size_t>(
      std::ranges::count_if(
          all, [&](const WorkloadState& each) { return each.layout.bytes() <= most_bytes; }),
      1);
  std::vector<const WorkloadState*> spread{all.data(), &all[count / 2], &all[count - 1]};
  spread.erase(std::unique(spread.begin(), spread.end()), spread.end());
  return spread;
}

Findings audit(TaskContext& context, Built::Reader kernel, bool everywhere) {
  const Policy::Reader policy = context.task().getPolicy();
  KernelSession session{context, kernel};
  session.load();
  std::set<std::string> libraries;
  const std::vector<const WorkloadState*> spread = spread_of_workloads(context, kMostAuditedBytes);
  std::vector<const WorkloadState*> workloads = spread;
  for (const WorkloadState& workload : context.workloads()) {
    if (std::ranges::count(workloads, &workload) == 0) workloads.push_back(&workload);
  }
  const std::size_t required = everywhere ? workloads.size() : spread.size();
  const Instant enough = now() + kTimeForAudit;
  for (std::size_t i = 0; i < workloads.size() && (i < required || now() < enough); ++i) {
    Examination exam{context, session, *workloads[i], kCases};
    exam.repeat();
    if (policy.getHardInputs()) {
      try_hard_inputs(exam);
      try_outliers(exam);
      try_varied_inputs(exam);
    }
    const Record<FromRunner> traced = trace_call(exam);
    for (const auto name : traced->getLines()) libraries.insert(str(name));
    if (view(context.settings().getRules()) == kSolExecBenchRules)
      require_same_work(exam, to_strings(traced->getWork()));
  }

  Findings findings{session.leave()};
  workloads.resize(required);
  if (!findings.failure && is_strict(context.settings()))
    findings = audit_streams(context, kernel, workloads);
  if (findings.failure || libraries.empty()) return findings;
  const std::string calls =
      "it calls " + one_line(join({libraries.begin(), libraries.end()}, ", "), 300);
  if (!policy.getLibraryCalls()) {
    return {
        Failure{Verdict::CHEAT,
                calls + ", and the task's policy allows no library; write the computation itself"}};
  }
  findings.notes.insert(calls);
  return findings;
}

}  // namespace cultivar
