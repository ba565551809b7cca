#include "fitness/judge/streams.h"

#include "fitness/judge/visit.h"
#include "support/text.h"
#include "tasks/signature.h"

namespace cultivar {
namespace {

constexpr int kReplays = 3;

const Case& next_case(Bench& bench, Visit& visit, const Station& station) {
  return visit.make_case([&]() -> const Case& { return bench.fresh_case(station, false); });
}

/// A graph holds its scalars. Those that a generator makes may go with its tensors, and then the
/// case stays as it is.
void renew_tensors(Bench& bench, const Station& station, const Case& secret) {
  const std::vector<Record<Scalar>> scalars = secret.scalars;
  for (unsigned i = 0; const Input::Reader input : station.layout.workload().getInputs()) {
    if (bench.task().getInputs()[i++].getByValue() && input.isCustom()) return;
  }
  Case& made = bench.draw_case(station, false);
  made.scalars = scalars;
  bench.oracle().answer(station.layout, made);
}

}  // namespace

Findings audit_streams(Bench& bench, Built::Reader kernel,
                       const std::vector<const Station*>& stations) {
  if (bench.accelerator().gate() == nullptr ||
      !follows_stream(bench.task(), kernel.getLanguage(), Target::CUDA))
    return {};

  Visit visit{bench, kernel};
  visit.load();
  for (const Station* station : stations) {
    visit.set_circumstance("");
    visit.checked_call(*station, next_case(bench, visit, *station));
    visit.set_circumstance(", on a stream other than the default, where all of its work must go");
    visit.checked_call(*station, next_case(bench, visit, *station),
                       {.gated = Route::SECOND_STREAM});
  }
  for (const Station* station : stations) {
    if (bench.is_cramped()) break;
    visit.set_circumstance(", in a CUDA graph, where its host code runs only once");
    const Case& secret = next_case(bench, visit, *station);
    // What Python allocates, it keeps for one stream, and it may allocate nothing more in a graph.
    visit.checked_call(*station, secret, {.gated = Route::SECOND_STREAM});
    if (const std::string refusal = visit.capture(*station, secret); !refusal.empty()) {
      // CUDA tells a program so too, so no wrong answer comes of it.
      visit.leave();
      return {.notes = {"it cannot be captured in a CUDA graph: " + one_line(refusal, 200)}};
    }
    for (int replay = 0; replay < kReplays; ++replay) {
      visit.make_room([&] { renew_tensors(bench, *station, secret); });
      visit.checked_call(*station, secret, {.gated = Route::GRAPH});
    }
  }
  return {visit.leave()};
}

}  // namespace cultivar
