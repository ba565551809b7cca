#include "fitness/judge/judge.h"

#include <algorithm>

#include "fitness/build/builder.h"
#include "fitness/judge/contest.h"
#include "fitness/judge/survey.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr std::size_t kContextsKept = 4;

std::optional<Record<Built>> built_at(capnp::Text::Reader path) {
  return path.size() == 0 ? std::nullopt : std::optional{read_built(str(path))};
}

}  // namespace

Judge::Judge(std::unique_ptr<Accelerator> accelerator, Sandbox sandbox,
             Record<WorkerSettings> settings)
    : accelerator_{std::move(accelerator)},
      sandbox_{std::move(sandbox)},
      settings_{std::move(settings)} {}

Record<Evaluation> Judge::judge(ToJudge::Judge::Reader order) {
  if (!launcher_) {
    const std::vector<std::string> folders = to_strings(order.getReadable());
    launcher_.emplace(*accelerator_, sandbox_, settings_,
                      std::vector<fs::path>{folders.begin(), folders.end()},
                      Record<Instruments>{order.getInstruments()});
  }
  Entrants entrants{.instrumented = built_at(order.getInstrumented())};
  for (const auto path : order.getContenders()) entrants.kernels.push_back(built_at(path));
  return hold_contest(context_for(order), order.getJob(), entrants);
}

TaskContext& Judge::context_for(ToJudge::Judge::Reader order) {
  const auto kept = std::ranges::find_if(contexts_, [&](const TaskContext& context) {
    return context.serves(order.getTask(), order.getJob().getSettings());
  });
  if (kept != contexts_.end()) {
    contexts_.splice(contexts_.begin(), contexts_, kept);
    while (kept->is_cramped() && contexts_.size() > 1) contexts_.pop_back();
    return *kept;
  }
  while (!contexts_.empty() &&
         (contexts_.size() == kContextsKept || TaskContext::is_cramped(order.getTask(), room()))) {
    contexts_.pop_back();
  }

  // It takes some memory to measure, so it goes first.
  accelerator_->bytes_per_second(0);
  std::map<std::string, fs::path> pieces;
  for (const Piece::Reader piece : order.getPieces())
    pieces[str(piece.getHash())] = str(piece.getPath());
  std::list<TaskContext> opened;
  TaskContext& context = opened.emplace_back(
      *accelerator_, launcher_.value(),
      TaskContext::Setup{.task = Record<Task>{order.getTask()},
                         .settings = Record<JudgeSettings>{order.getJob().getSettings()},
                         .reference = built_at(order.getReference()).value_or(Record<Built>{}),
                         .room = room(),
                         .pieces = std::move(pieces)});
  context.survey = survey_task(context);
  contexts_.splice(contexts_.begin(), opened);
  return context;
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

std::uint64_t Judge::room() const {
  const auto allowed = static_cast<std::uint64_t>(settings_->getDeviceMemoryGib() * 0x1p30);
  return allowed > 0 ? std::min(allowed, accelerator_->free_bytes()) : accelerator_->free_bytes();
}

}  // namespace cultivar
