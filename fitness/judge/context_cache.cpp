#include "fitness/judge/context_cache.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "fitness/build/builder.h"
#include "fitness/judge/contest.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/survey.h"
#include "protocol/fields.h"
#include "support/host_resources.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostIdle = 32;
/// Each has a process or two, so any more than this many stay only while the host has this to
/// spare.
constexpr std::size_t kFewIdle = 3;
constexpr std::uint64_t kSpareHostBytes = std::uint64_t{4} << 30;

}  // namespace

std::optional<Record<Built>> built_at(capnp::Text::Reader path) {
  return path.size() == 0 ? std::nullopt : std::optional{read_built(str(path))};
}

ContextCache::ContextCache(Accelerator& accelerator, Launcher& launcher,
                           std::uint64_t allowed_bytes)
    : accelerator_{accelerator},
      launcher_{launcher},
      allowed_bytes_{allowed_bytes},
      most_idle_bytes_{room() / 2} {}

TaskContext& ContextCache::context_for(ToJudge::Judge::Reader order) {
  const auto kept = std::ranges::find_if(contexts_, [&](const TaskContext& context) {
    return context.serves(order.getTask(), order.getJob().getSettings());
  });
  if (kept != contexts_.end() && kept == contexts_.begin()) return *kept;
  const Stage stage{"surveying the task"};
  if (!contexts_.empty()) contexts_.front().release_working_bytes();
  if (kept != contexts_.end()) {
    contexts_.splice(contexts_.begin(), contexts_, kept);
  } else {
    add(order);
  }
  TaskContext& context = contexts_.front();
  if (contexts_.size() == 1) return context;
  // A kernel may need as much as the reference, which keeps its own meanwhile.
  make_room(1, context.is_cramped()
                   ? UINT64_MAX
                   : (2 * context.release_working_bytes()) + context.spare_bytes());
  return context;
}

void ContextCache::add(ToJudge::Judge::Reader order) {
  make_room(0, 0);
  while (!contexts_.empty() && is_cramped(order.getTask())) contexts_.pop_back();
  if (is_cramped(order.getTask())) launcher_.end_spares();
  const Instant timed_out =
      now() + Seconds{order.getJob().getSettings().getReferenceTimeoutSeconds()};
  try {
    return open(order);
  } catch (const Error&) {
    // Nothing tells how much memory a reference needs before it has run.
    if (contexts_.empty() || accelerator_.gate() == nullptr || now() > timed_out) throw;
  }
  contexts_.clear();
  open(order);
}

void ContextCache::open(ToJudge::Judge::Reader order) {
  std::map<std::string, fs::path> pieces;
  for (const Piece::Reader piece : order.getPieces())
    pieces[str(piece.getHash())] = str(piece.getPath());
  end_trial_runners();
  const std::scoped_lock alone{launcher_.device_lock()};
  // Python warms up meanwhile. Measuring takes some memory, so it goes before the context.
  launcher_.for_reference(order.getTask().getReference().getLanguage());
  accelerator_.bytes_per_second(0);

  std::list<TaskContext> opened;
  TaskContext& context = opened.emplace_back(
      accelerator_, launcher_,
      TaskContext::Setup{.task = Record<Task>{order.getTask()},
                         .settings = Record<JudgeSettings>{order.getJob().getSettings()},
                         .reference = built_at(order.getReference()).value_or(Record<Built>{}),
                         .room = room(),
                         .pieces = std::move(pieces)});
  // The driver starts runners one at a time, and the survey can begin with this one.
  context.oracle().start();
  start_runners_ahead(context, order.getJob());
  context.survey = survey_task(context);
  contexts_.splice(contexts_.begin(), opened);
}

void ContextCache::make_room(std::size_t spared, std::uint64_t free_bytes) {
  const auto is_short = [&] {
    std::uint64_t idle_bytes = 0;
    for (const TaskContext& context : contexts_ | std::views::drop(spared))
      idle_bytes += context.held_bytes();
    return idle_bytes > most_idle_bytes_ || accelerator_.free_bytes() < free_bytes;
  };
  for (TaskContext& context : contexts_ | std::views::drop(spared) | std::views::reverse) {
    if (!is_short()) break;
    context.shrink_pools();
  }
  const auto are_too_many = [&](std::size_t idle) {
    return idle > kMostIdle || (idle > kFewIdle && available_memory() < kSpareHostBytes);
  };
  while (contexts_.size() > spared && (are_too_many(contexts_.size() - spared) || is_short()))
    contexts_.pop_back();
}

bool ContextCache::is_cramped(Task::Reader task) const {
  return TaskContext::is_cramped(task, room());
}

void ContextCache::end_trial_runners() {
  for (TaskContext& context : contexts_) context.end_trial_runner();
}

std::uint64_t ContextCache::room() const {
  return allowed_bytes_ > 0 ? std::min(allowed_bytes_, accelerator_.free_bytes())
                            : accelerator_.free_bytes();
}

}  // namespace cultivar
