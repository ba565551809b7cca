#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fitness/judge/bench.h"

namespace cultivar {

/// One kernel's stay in one runner. Its first failure stands, and every later step does nothing.
class Visit {
 public:
  /// In a runner from the bench.
  Visit(Bench& bench, Built::Reader kernel);
  /// In one that has been started under some tool, which is `slowdown` times as slow.
  Visit(Bench& bench, Built::Reader kernel, std::unique_ptr<Runner> runner, double slowdown);

  /// What a hand-over on each of the bench's stations costs by itself. Call it before `load`.
  std::vector<Microseconds> measure_overheads();
  void load();
  /// A runner that has been left waiting is slow at its next hand-over. This takes that one.
  void warm_up();

  /// Has `make` get a case. A kernel that has left too little memory for that fails.
  const Case& make_case(const std::function<const Case&()>& make);

  /// Checks nothing. Benchmarks' own harnesses have the outputs `zeroed`, where we poison them.
  Handover call(const Station& station, const Case& secret, Manner manner = Manner::PLAIN,
                bool zeroed = false);
  /// Checks all but the outputs' values.
  Handover watched_call(const Station& station, const Case& secret, Manner manner = Manner::PLAIN);
  Handover checked_call(const Station& station, const Case& secret, Manner manner = Manner::PLAIN);

  /// Holds the last call's outputs to the task's own checker, if it has one and there is room.
  void ask_checker(const Station& station, const Case& secret);

  /// The region that holds the last call's outputs.
  [[nodiscard]] const std::byte* outputs() const { return outputs_; }

  [[nodiscard]] bool failed() const { return runner_->failure().has_value(); }
  void fail(std::optional<Failure> failure) { runner_->fail(std::move(failure)); }
  /// What a failure from here on is said to have happened under, such as ", with negative inputs".
  void set_circumstance(std::string words);

  /// Whether some call passed only against the reference in higher precision.
  [[nodiscard]] bool outdid_reference() const { return outdid_reference_; }

  /// Ends it. The failure says where it happened.
  std::optional<Failure> leave();
  /// Ends it, for a runner under a tool, and returns all that was printed.
  std::string leave_and_listen();

 private:
  void spare_the_judge(const std::function<void()>& step);
  void prepare(const Layout& layout, const Case& secret, Seconds timeout);
  Handover idle(std::uint64_t bytes);

  Bench& bench_;
  Built::Reader kernel_;
  std::unique_ptr<Runner> runner_;
  double slowdown_;
  const Station* station_ = nullptr;
  unsigned calls_ = 0;  ///< On that station, before the latest.
  std::string circumstance_;
  std::uint64_t prepared_ = 0;
  std::byte* region_ = nullptr;
  const std::byte* outputs_ = nullptr;
  bool outdid_reference_ = false;
};

}  // namespace cultivar
