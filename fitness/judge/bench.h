#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fitness/judge/oracle.h"
#include "support/statistics.h"

namespace cultivar {

/// One pass over every workload.
struct Round {
  std::optional<Failure> failure;
  std::vector<Samples> samples_us;  ///< For each workload, at least one.
};

/// Everything that judging one task's kernels needs: the reference, a pool of cases, the arena and
/// runners that have started ahead.
class Bench {
 public:
  struct Setup {
    Record<Task> task;
    Record<JudgeSettings> settings;
    RunnerSetup candidate_runner;
    RunnerSetup reference_runner;
    std::string reference_library;  ///< Empty for a Python reference.
    std::function<void()> pulse;    ///< Called between hand-overs.
  };

  /// Runs the preflight, and throws InputError if the reference fails it.
  Bench(Accelerator& accelerator, Setup setup);

  [[nodiscard]] bool serves(Task::Reader task, JudgeSettings::Reader settings) const;

  /// A round in a fresh runner, on cases from the pool. A workload on which the kernel is far
  /// slower than `champion_us`, if that is not empty, gets one timed call.
  Round screen(std::string_view library, const std::vector<double>& champion_us);

  /// A round in a fresh runner, on cases that are made for it and used once.
  Round confirm(std::string_view library);

  Round time_reference();

 private:
  struct Station {
    Layout layout;
    unsigned calls = 0;  ///< Timed ones, after one to warm up.
    Seconds timeout{};
    std::vector<Case> pool;
  };

  Round play(std::string_view library, bool fresh, const std::vector<double>& champion_us);
  std::optional<Failure> measure(Runner& runner, Station& station, bool fresh, double give_up_us,
                                 Microseconds overhead, Samples& samples_us);
  Handover checked_call(Runner& runner, const Station& station, const Case& secret);
  const Case& fresh_case(const Station& station);
  const Case& pooled_case(Station& station, unsigned call);
  std::unique_ptr<Runner> take_runner();
  std::vector<Microseconds> measure_overheads(Runner& runner) const;

  Accelerator& accelerator_;
  Setup setup_;
  std::vector<Station> stations_;  ///< Cheapest first.
  Arena arena_;
  Memory taken_;  ///< Outputs, out of the runner's reach.
  Case fresh_;
  std::deque<std::unique_ptr<Runner>> ready_;
  std::unique_ptr<Runner> leaving_;
  std::optional<Oracle> oracle_;
  std::uint64_t pool_room_ = 0;
};

}  // namespace cultivar
