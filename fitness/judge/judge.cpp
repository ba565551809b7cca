#include "fitness/judge/judge.h"

#include "fitness/judge/stage.h"
#include "fitness/trial.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

void write_stage_times(Evaluation::Builder evaluation) {
  const std::map<std::string, Seconds> times = Stage::take_times();
  auto stages = evaluation.initStages(times.size());
  Seconds waiting{};
  for (unsigned i = 0; const auto& [path, time] : times) {
    stages[i].setPath(path);
    stages[i++].setSeconds(static_cast<float>(time.count()));
    if (path.ends_with(kAwaitingRunners)) waiting += time;
  }
  evaluation.setWaitSeconds(static_cast<float>(waiting.count()));
}

}  // namespace

Judge::Judge(std::unique_ptr<Accelerator> accelerator, Sandbox sandbox,
             Record<WorkerSettings> settings)
    : accelerator_{std::move(accelerator)},
      target_{accelerator_->describe()->getTarget()},
      sandbox_{std::move(sandbox)},
      settings_{std::move(settings)} {}

void Judge::open(ToJudge::Judge::Reader order) {
  const std::vector<std::string> folders = to_strings(order.getReadable());
  launcher_.emplace(*accelerator_, sandbox_, settings_,
                    std::vector<fs::path>{folders.begin(), folders.end()},
                    Record<Instruments>{order.getInstruments()});
  contexts_.emplace(*accelerator_, *launcher_,
                    static_cast<std::uint64_t>(settings_->getDeviceMemoryGib() * 0x1p30));
}

std::optional<Record<Evaluation>> Judge::judge(ToJudge::Judge::Reader order,
                                               const InterimListener& listener) {
  if (!contexts_) open(order);
  ContextCache& contexts = contexts_.value();
  const EvaluateJob::Reader job = order.getJob();
  const bool compiles =
      job.getWithCompiled() && !compile_mode(order.getTask(), job.getSettings(), target_).empty();
  if (order.getOnlyPrepares()) {
    // Another job may come first, and must not have to give up its memory twice.
    if (!contexts.is_cramped(order.getTask())) contexts.context_for(order);
    if (compiles && order.getIsAwaited()) compile(order);
    return Record<Evaluation>{};
  }
  if (compiles && !compile(order) && !order.getIsAwaited()) return std::nullopt;
  // The compilers may hold memory that this task needs.
  if (!compiles && compilation_.reference && contexts.is_cramped(order.getTask()))
    return std::nullopt;

  const std::unique_ptr<CompiledReference> compiled =
      compiles ? std::move(compilation_.reference) : nullptr;
  Entrants entrants{.instrumented = built_at(order.getInstrumented()), .compiled = compiled.get()};
  for (const auto path : order.getContenders()) entrants.kernels.push_back(built_at(path));
  if (!is_trial(job)) contexts.end_trial_runners();
  TaskContext& context = contexts.context_for(order);
  start_runners_ahead(context, job);
  return hold_contest(context, job, entrants, listener).with(write_stage_times);
}

bool Judge::compile(ToJudge::Judge::Reader order) {
  const Record<Task> task{order.getTask()};
  const Record<JudgeSettings> settings{order.getJob().getSettings()};
  const bool is_own = compilation_.task == task && compilation_.settings == settings;
  if (compilation_.reference && !is_own && !order.getIsAwaited()) return false;
  if (!compilation_.reference || !is_own) {
    TaskContext& context = contexts_.value().context_for(order);
    const Stage stage{"starting torch.compile"};
    compilation_ = {task, settings,
                    std::make_unique<CompiledReference>(context, str(order.getCompileCache()))};
  }
  return compilation_.reference->is_ready();
}

void Judge::introduce(FromJudge::Opened::Builder opened) const {
  const std::vector<std::string> peers = accelerator_->peers();
  opened.setDevice(*accelerator_->describe());
  fill(opened.initPeers(peers.size()), peers);
  Command command;
  Access access;
  accelerator_->admit(command, access);
  const std::vector<std::string> readable{access.readable.begin(), access.readable.end()};
  const std::vector<std::string> devices{access.devices.begin(), access.devices.end()};
  Admission::Builder admission = opened.initAdmission();
  fill(admission.initEnvironment(command.environment.size()), command.environment);
  fill(admission.initReadable(readable.size()), readable);
  fill(admission.initDevices(devices.size()), devices);
}

}  // namespace cultivar
