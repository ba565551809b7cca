#include "fitness/judge/task_context.h"

#include <algorithm>

#include "fitness/gate_flags.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/strides.h"
#include "protocol/rules.h"
#include "tasks/kernel/signature.h"
#include "tasks/rules.h"
#include "tasks/shapes/objective.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kRunnersAhead = 2;
constexpr std::size_t kRepresentatives = 4;
/// On a GPU, a round's gated calls come after its timed ones, and usually number no more.
constexpr unsigned kGatedCalls = 10;
constexpr Seconds kTimeToRenewPools{0.05};
/// Enough that an answer which was kept from the last call is wrong.
constexpr double kRecordedNoise = 0.25;

/// A roomy context holds its largest workload five times over, and then the pools.
constexpr std::uint64_t kRoomOverWorkload = 10;
constexpr std::uint64_t kRoomOverPools = 3;

std::uint64_t largest_bytes(Task::Reader task) {
  std::uint64_t largest = 0;
  for (unsigned i = 0; i < task.getWorkloads().size(); ++i)
    largest = std::max(largest, Layout{task, i}.bytes());
  return largest;
}

/// A spread of those that count towards the objective.
void choose_representatives(Task::Reader task, std::vector<WorkloadState>& workloads) {
  std::vector<WorkloadState*> counted;
  for (WorkloadState& workload : workloads) {
    if (is_ranked(task, workload.layout.index())) counted.push_back(&workload);
  }
  for (std::size_t i = 0; i < kRepresentatives; ++i)
    counted.at(((2 * i) + 1) * counted.size() / (2 * kRepresentatives))->representative = true;
}

RunnerSetup timed(RunnerSetup setup, JudgeSettings::Reader settings) {
  if (starts_behind_flush(view(settings.getRules()))) setup.start = CallStart::BEHIND_FLUSH;
  if (settings.getQueueLaunches()) setup.start = CallStart::QUEUED;
  return setup;
}

}  // namespace

bool TaskContext::is_cramped(Task::Reader task, std::uint64_t room) {
  return largest_bytes(task) > room / kRoomOverWorkload;
}

TaskContext::TaskContext(Accelerator& accelerator, Launcher& launcher, Setup setup)
    : accelerator_{accelerator},
      launcher_{launcher},
      setup_{std::move(setup)},
      task_{under_rules(setup_.task, view(settings().getRules()))} {
  StridedTask strided =
      with_generators_strides(task_, launcher, reference_setup(), setup_.is_drawn);
  task_ = strided.task;
  strides_ = std::move(strided.sentences);
  cramped_ = is_cramped(*task_, setup_.room);

  for (unsigned i = 0; i < task_->getWorkloads().size(); ++i)
    workloads_.push_back({Layout{*task_, i}});
  std::ranges::stable_sort(workloads_, {},
                           [](const WorkloadState& each) { return each.layout.bytes(); });
  choose_representatives(*task_, workloads_);

  const std::uint64_t largest = workloads_.back().layout.bytes();
  const bool needs_checker = std::ranges::any_of(workloads_, [](const WorkloadState& each) {
    return each.layout.workload().getTolerance().getByChecker();
  });
  if (largest > setup_.room || (cramped_ && needs_checker)) {
    throw PermanentlyUnavailable{
        "{}: the workload {} takes {} MiB, and the device has {} MiB free; free it, or use a "
        "larger one",
        task_->getName(), workloads_.back().layout.label(), largest >> 20, setup_.room >> 20};
  }
  arena_holder_.emplace(accelerator, kFlagBytes + largest + (kShifts * kAlignment), !cramped_);
  oracle_.emplace(accelerator, launcher, reference_setup(),
                  ArenaHolder{accelerator, largest, !cramped_});
  fresh_.region = cramped_ ? accelerator.allocate_on_host(largest) : accelerator.allocate(largest);
  if (!cramped_) taken_ = accelerator.allocate(largest);
}

Oracle::Setup TaskContext::reference_setup(
    const std::function<void(ToRunner::LoadReference::Builder)>& more) const {
  const Language language = task_->getReference().getLanguage();
  const auto load = [task = task_, built = setup_.reference, language,
                     more](ToRunner::Builder request) {
    if (language != Language::PYTHON) return request.setLoad(*built);
    request.initLoadReference().setTask(*task);
    if (more) more(request.getLoadReference());
  };
  return {timed(launcher_.for_reference(language), settings()), load,
          Seconds{settings().getReferenceTimeoutSeconds()}, setup_.pieces};
}

std::unique_ptr<TaskContext> TaskContext::with_drawn(
    const std::vector<Record<Workload>>& workloads) const {
  Setup setup = setup_;
  setup.task = setup_.task.with(
      [&](Task::Builder task) { fill(task.initWorkloads(workloads.size()), workloads); });
  setup.room = room_left();
  setup.is_drawn = true;
  return std::make_unique<TaskContext>(accelerator_, launcher_, std::move(setup));
}

std::uint64_t TaskContext::room_for_drawn() const { return room_left() / (kRoomOverWorkload + 1); }

std::uint64_t TaskContext::room_left() const {
  return std::min(setup_.room, accelerator_.free_bytes());
}

Microseconds TaskContext::time_to_move(std::uint64_t bytes) {
  return Seconds{static_cast<double>(bytes) / accelerator_.bytes_per_second(bytes)};
}

bool TaskContext::serves(Task::Reader task, JudgeSettings::Reader settings) const {
  return setup_.task == Record<Task>{task} && setup_.settings == Record<JudgeSettings>{settings};
}

void TaskContext::draw(const WorkloadState& workload, Case& made) {
  oracle().draw(workload.layout, made);
  for (const unsigned input : workload.recorded)
    distort(accelerator_, workload.layout, input, {.noise = kRecordedNoise}, made.region.get());
}

Case& TaskContext::draw_case(const WorkloadState& workload, bool new_constants) {
  if (std::exchange(fresh_workload_, &workload) != &workload || new_constants) fresh_.constants = 0;
  draw(workload, fresh_);
  return fresh_;
}

Case& TaskContext::fresh_case(const WorkloadState& workload, bool new_constants) {
  oracle().answer(workload.layout, draw_case(workload, new_constants));
  return fresh_;
}

const Case& TaskContext::pooled_case(WorkloadState& workload, unsigned call) {
  if (call == workload.pooled && call < workload.pool_size) {
    if (call == workload.pool.size())
      workload.pool.push_back({.region = accelerator_.allocate(workload.layout.bytes())});
    Case& made = workload.pool[call];
    made.constants = 0;
    if (call > 0 && has_constants(*task_)) {
      accelerator_.copy(made.region.get(), workload.pool[0].region.get(),
                        workload.layout.boundary());
      made.constants = workload.pool[0].constants;
    }
    draw(workload, made);
    oracle().answer(workload.layout, made);
    ++workload.pooled;
  }
  return call < workload.pooled ? workload.pool[call]
                                : fresh_case(workload, call == workload.pooled);
}

void TaskContext::renew_pools() {
  const Stage stage{"renewing cases"};
  const Instant enough = now() + kTimeToRenewPools;
  const auto make_cases = [&](WorkloadState& workload) {
    const std::size_t used = std::max<std::size_t>(workload.pool.size(), workload.calls + 1);
    while (workload.pooled < std::min<std::size_t>(used, workload.pool_size))
      pooled_case(workload, workload.pooled);
  };
  for (std::size_t i = 0; i < workloads_.size() && now() < enough; ++i) {
    WorkloadState& workload = workloads_[next_renewed_++ % workloads_.size()];
    workload.pooled = 0;
    make_cases(workload);
  }
  for (WorkloadState& workload : workloads_) make_cases(workload);
}

void TaskContext::plan_pools() {
  std::uint64_t room = cramped_ ? 0 : room_left() / kRoomOverPools;
  const auto add = [&](WorkloadState& workload, unsigned cases) {
    const std::uint64_t fitting = std::min<std::uint64_t>(cases, room / workload.layout.bytes());
    workload.pool_size += fitting;
    room -= fitting * workload.layout.bytes();
  };
  for (const bool representative : {true, false}) {
    for (WorkloadState& workload : workloads_) {
      if (workload.representative == representative) add(workload, workload.calls + 1);
    }
  }
  if (accelerator_.gate() == nullptr) return;
  for (WorkloadState& workload : workloads_) add(workload, kGatedCalls);
}

void TaskContext::shrink_pools() {
  for (WorkloadState& workload : workloads_) {
    workload.pooled = std::min(workload.pooled, 1U);
    workload.pool.resize(workload.pooled);
  }
}

std::uint64_t TaskContext::held_bytes() const {
  constexpr std::uint64_t kCopies = 4;
  std::uint64_t bytes = kCopies * workloads_.back().layout.bytes();
  for (const WorkloadState& workload : workloads_)
    bytes += workload.pool.size() * workload.layout.bytes();
  return bytes + (bytes_of_a_runner(accelerator_) * (trial_runner.runner ? 2 : 1));
}

std::uint64_t TaskContext::release_working_bytes() {
  return working_bytes_ = std::max(working_bytes_, oracle().release_memory());
}

std::uint64_t TaskContext::spare_bytes() const {
  std::uint64_t bytes = (kRunnersAhead + 2) * bytes_of_a_runner(accelerator_);
  for (const WorkloadState& workload : workloads_)
    bytes += (workload.pool_size - workload.pool.size()) * workload.layout.bytes();
  return bytes;
}

RunnerSetup TaskContext::kernel_setup(Language language) const {
  RunnerSetup setup = timed(launcher_.for_kernel(language), settings());
  setup.gives_stream = follows_stream(*task_, language, setup.target);
  return setup;
}

void TaskContext::start_runners_ahead(Language language) {
  launcher_.start_ahead(kernel_setup(language), kRunnersAhead);
}

std::unique_ptr<Runner> TaskContext::take_runner(Language language) {
  const Stage stage{kAwaitingRunners};
  end_trial_runner();
  std::unique_ptr<Runner> runner = launcher_.take(kernel_setup(language), arena_holder().lasting());
  start_runners_ahead(language);
  runner->start();
  return runner;
}

void TaskContext::end_trial_runner() {
  if (trial_runner.runner) launcher_.dismiss(std::move(trial_runner.runner));
  trial_runner = {};
}

std::uint64_t bytes_of_a_runner(Accelerator& accelerator) {
  return accelerator.gate() != nullptr ? std::uint64_t{1} << 30 : std::uint64_t{64} << 20;
}

}  // namespace cultivar
