#include "fitness/judge/judge.h"

#include <algorithm>

#include "fitness/build/builder.h"
#include "fitness/judge/contest.h"
#include "fitness/judge/survey.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr std::size_t kBenchesKept = 4;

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
  return hold_contest(bench_for(order), order.getJob(), entrants);
}

Bench& Judge::bench_for(ToJudge::Judge::Reader order) {
  const auto kept = std::ranges::find_if(benches_, [&](const Bench& bench) {
    return bench.serves(order.getTask(), order.getJob().getSettings());
  });
  if (kept != benches_.end()) {
    benches_.splice(benches_.begin(), benches_, kept);
    while (kept->is_cramped() && benches_.size() > 1) benches_.pop_back();
    return *kept;
  }
  while (!benches_.empty() &&
         (benches_.size() == kBenchesKept || Bench::is_cramped(order.getTask(), room()))) {
    benches_.pop_back();
  }

  // It takes some memory to measure, so it goes first.
  accelerator_->bytes_per_second(0);
  std::map<std::string, fs::path> pieces;
  for (const Piece::Reader piece : order.getPieces())
    pieces[str(piece.getHash())] = str(piece.getPath());
  std::list<Bench> opened;
  Bench& bench = opened.emplace_back(
      *accelerator_, launcher_.value(),
      Bench::Setup{.task = Record<Task>{order.getTask()},
                   .settings = Record<JudgeSettings>{order.getJob().getSettings()},
                   .reference = built_at(order.getReference()).value_or(Record<Built>{}),
                   .room = room(),
                   .pieces = std::move(pieces)});
  bench.survey = survey_task(bench);
  benches_.splice(benches_.begin(), opened);
  return bench;
}

Record<Admission> Judge::admission() const {
  Command command;
  Access access;
  accelerator_->admit(command, access);
  const std::vector<std::string> readable{access.readable.begin(), access.readable.end()};
  const std::vector<std::string> devices{access.devices.begin(), access.devices.end()};
  return Record<Admission>::build([&](Admission::Builder admission) {
    fill(admission.initEnvironment(command.environment.size()), command.environment);
    fill(admission.initReadable(readable.size()), readable);
    fill(admission.initDevices(devices.size()), devices);
  });
}

std::uint64_t Judge::room() const {
  const auto allowed = static_cast<std::uint64_t>(settings_->getDeviceMemoryGib() * 0x1p30);
  return allowed > 0 ? std::min(allowed, accelerator_->free_bytes()) : accelerator_->free_bytes();
}

}  // namespace cultivar
