#include "fitness/judge/judge.h"

#include <algorithm>

#include "fitness/judge/contest.h"
#include "fitness/judge/runner_setup.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr std::size_t kBenchesKept = 4;

std::string read_library(capnp::Text::Reader path) {
  if (path.size() == 0) return {};
  try {
    return read_file(str(path), std::size_t{256} << 20);
  } catch (const InputError& error) {
    // The build cache was emptied since the build. That is no fault of the task's.
    throw Unavailable{"{}", error.what()};
  }
}

}  // namespace

Judge::Judge(std::unique_ptr<Accelerator> accelerator, Sandbox sandbox,
             Record<WorkerSettings> settings, std::function<void()> pulse)
    : accelerator_{std::move(accelerator)},
      sandbox_{std::move(sandbox)},
      settings_{std::move(settings)},
      pulse_{std::move(pulse)} {}

Record<Evaluation> Judge::judge(ToJudge::Judge::Reader order) {
  std::vector<std::string> libraries;
  for (const auto path : order.getLibraries()) libraries.push_back(read_library(path));
  return hold_contest(bench_for(order), order.getTask(), order.getJob(), libraries);
}

Bench& Judge::bench_for(ToJudge::Judge::Reader order) {
  const auto kept = std::ranges::find_if(benches_, [&](const Bench& bench) {
    return bench.serves(order.getTask(), order.getJob().getSettings());
  });
  if (kept != benches_.end()) {
    benches_.splice(benches_.begin(), benches_, kept);
    return benches_.front();
  }
  if (benches_.size() == kBenchesKept) benches_.pop_back();

  const std::vector<std::string> folders = to_strings(order.getReadable());
  const RunnerSetup native =
      native_runner(*accelerator_, sandbox_, *settings_, {folders.begin(), folders.end()});
  const bool is_python = order.getTask().getReference().getLanguage() == Language::PYTHON;
  return benches_.emplace_front(
      *accelerator_,
      Bench::Setup{.task = Record<Task>{order.getTask()},
                   .settings = Record<JudgeSettings>{order.getJob().getSettings()},
                   .candidate_runner = native,
                   .reference_runner = is_python ? python_runner(native, *settings_) : native,
                   .reference_library = read_library(order.getReference()),
                   .pulse = pulse_});
}

}  // namespace cultivar
