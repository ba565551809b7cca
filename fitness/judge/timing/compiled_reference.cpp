#include "fitness/judge/timing/compiled_reference.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/host_resources.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostRunners = 16;
/// A runner's channel holds the requests for so many workloads. Any more are compiled later.
constexpr std::size_t kMostAhead = 32;
/// The rest of the free memory is for the jobs that go on meanwhile.
constexpr std::uint64_t kFreeOverTaken = 2;
constexpr std::uint64_t kHostBytesForEach = kFreeOverTaken * (std::uint64_t{3} << 29);

/// How many runners can compile in the background. Each may take as much memory as the reference.
std::size_t runners_that_fit(TaskContext& context) {
  // On a CPU, a compiler would disturb the times that are taken meanwhile.
  if (context.is_cramped() || context.accelerator().gate() == nullptr) return 0;
  const std::uint64_t working = context.release_working_bytes();
  std::uint64_t needed = working;
  for (const WorkloadState& workload : context.workloads()) needed += workload.layout.bytes();
  const std::uint64_t room = context.accelerator().free_bytes() / kFreeOverTaken;
  const std::uint64_t each = working + bytes_of_a_runner(context.accelerator());
  return std::min<std::size_t>({kMostRunners, available_memory() / kHostBytesForEach,
                                std::max(usable_cores(), 3U) - 2, context.workloads().size(),
                                (std::max(room, needed) - needed) / each});
}

}  // namespace

std::string compile_mode(Task::Reader task, JudgeSettings::Reader settings, Target target) {
  std::string mode = str(settings.getTorchCompile());
  // On a CPU it takes longer to compile than most searches take.
  if (mode == "auto") mode = target == Target::CUDA ? "max-autotune-no-cudagraphs" : "off";
  return mode == "off" || task.getReference().getLanguage() != Language::PYTHON ? "" : mode;
}

CompiledReference::CompiledReference(TaskContext& context, const fs::path& cache)
    : owners_(context.workloads().size()) {
  Accelerator& accelerator = context.accelerator();
  const std::string mode =
      compile_mode(context.task(), context.settings(), accelerator.describe()->getTarget());
  const fs::path lock = context.launcher().device_lock().share();
  Oracle::Setup setup = context.reference_setup([=](ToRunner::LoadReference::Builder load) {
    load.setCompileMode(mode);
    load.setCompileCache(cache.string());
    load.setDeviceLock(lock.string());
  });
  setup.runner.compiles = true;
  // On a GPU it comes after the judge and its runners, and before any build.
  if (accelerator.gate() != nullptr) setup.runner.command.limits.niceness = 10;
  setup.runner.access.writable.push_back(cache);
  setup.runner.access.readable.push_back(lock.parent_path());

  const std::vector<WorkloadState>& workloads = context.workloads();
  const std::size_t runners = runners_that_fit(context);
  const std::size_t oracles = std::max<std::size_t>(runners, 1);
  for (std::size_t first = 0; first < oracles; ++first) {
    std::vector<const WorkloadState*> ahead;
    std::uint64_t bytes = 0;
    std::uint64_t largest = 0;
    for (std::size_t i = first; i < workloads.size(); i += oracles) {
      owners_[workloads[i].layout.index()] = first;
      largest = workloads[i].layout.bytes();
      if (runners == 0 || ahead.size() == kMostAhead) continue;
      ahead.push_back(&workloads[i]);
      bytes += largest;
    }
    Oracle& oracle = oracles_.emplace_back(
        accelerator, context.launcher(), setup,
        ArenaHolder{accelerator, std::max(bytes, largest), !context.is_cramped()});
    for (std::uint64_t offset = 0; const WorkloadState* workload : ahead) {
      oracle.run_ahead(workload->layout, context.draw_case(*workload), offset);
      offset += workload->layout.bytes();
    }
  }
}

CompiledReference::~CompiledReference() {
  for (Oracle& oracle : oracles_) oracle.dismiss();
}

bool CompiledReference::is_ready() { return std::ranges::all_of(oracles_, &Oracle::has_caught_up); }

}  // namespace cultivar
