#include "fitness/judge/checks/streams.h"

#include "fitness/judge/kernel_session.h"
#include "support/text.h"
#include "tasks/kernel/signature.h"

namespace cultivar {
namespace {

constexpr int kReplays = 3;

const Case& next_case(TaskContext& context, KernelSession& session, const WorkloadState& workload) {
  return session.make_case([&]() -> const Case& { return context.fresh_case(workload, false); });
}

/// A graph holds its scalars. Those that a generator makes may go with its tensors, and then the
/// case stays as it is.
void renew_tensors(TaskContext& context, const WorkloadState& workload, const Case& secret) {
  const std::vector<Record<Scalar>> scalars = secret.scalars;
  for (unsigned i = 0; const Input::Reader input : workload.layout.workload().getInputs()) {
    if (context.task().getInputs()[i++].getByValue() && input.isCustom()) return;
  }
  Case& made = context.draw_case(workload, false);
  made.scalars = scalars;
  context.oracle().answer(workload.layout, made);
}

}  // namespace

Findings audit_streams(TaskContext& context, Built::Reader kernel,
                       const std::vector<const WorkloadState*>& workloads) {
  if (context.accelerator().gate() == nullptr ||
      !follows_stream(context.task(), kernel.getLanguage(), Target::CUDA))
    return {};

  KernelSession session{context, kernel};
  session.load();
  for (const WorkloadState* workload : workloads) {
    session.set_circumstance("");
    session.checked_call(*workload, next_case(context, session, *workload));
    session.set_circumstance(", on a stream other than the default, where all of its work must go");
    session.checked_call(*workload, next_case(context, session, *workload),
                         {.gated = Route::SECOND_STREAM});
  }
  for (const WorkloadState* workload : workloads) {
    if (context.is_cramped()) break;
    session.set_circumstance(", in a CUDA graph, where its host code runs only once");
    const Case& secret = next_case(context, session, *workload);
    // What Python allocates, it keeps for one stream, and it may allocate nothing more in a graph.
    session.checked_call(*workload, secret, {.gated = Route::SECOND_STREAM});
    if (const std::string refusal = session.capture(*workload, secret); !refusal.empty()) {
      // CUDA tells a program so too, so no wrong answer comes of it.
      session.leave();
      return {.notes = {"it cannot be captured in a CUDA graph: " + one_line(refusal, 200)}};
    }
    for (int replay = 0; replay < kReplays; ++replay) {
      session.make_room([&] { renew_tensors(context, *workload, secret); });
      session.checked_call(*workload, secret, {.gated = Route::GRAPH});
    }
  }
  return {session.leave()};
}

}  // namespace cultivar
