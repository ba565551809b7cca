#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "fitness/judge/case.h"
#include "fitness/judge/runners/arena_holder.h"
#include "fitness/judge/runners/launcher.h"

namespace cultivar {

/// Makes cases, by running the task's reference in a process and an arena of its own.
/// When the reference fails to make one, the task is at fault, so that throws InputError.
class Oracle {
 public:
  struct Setup {
    RunnerSetup runner;
    Runner::Request load;
    Seconds timeout;
    std::map<std::string, fs::path> pieces;  ///< Of stored inputs, by hash.
  };

  /// One more run of the reference over a case's inputs. Each function is given the run's region.
  struct Question {
    Manner manner = Manner::UNTIMED;
    std::function<void(std::byte*)> before;
    std::function<void(const std::byte*)> after;  ///< Not called if the reference fails.
  };

  Oracle(Accelerator& accelerator, Launcher& launcher, Setup setup, ArenaHolder arena_holder)
      : accelerator_{accelerator},
        launcher_{launcher},
        setup_{std::move(setup)},
        arena_holder_{std::move(arena_holder)} {}

  /// Waits for its runner to start and load the reference, as each other function first does.
  void start() { runner(); }

  /// Has it run on this case in the background, at this offset in an arena that lasts. If that
  /// fails, it is started again when it is needed.
  void run_ahead(const Layout& layout, const Case& secret, std::uint64_t offset);
  /// Whether all such runs are over.
  bool has_caught_up() { return !runner_ || runner_->has_caught_up(); }

  /// Has it give back the memory that it keeps between runs, and returns how much that was.
  std::uint64_t release_memory();
  /// Lets its runner end in the background.
  void dismiss();

  /// Fills `made`, whose region is large enough, with inputs that nobody has seen. Its constant
  /// inputs stay as they are, unless its `constants` is zero.
  void draw(const Layout& layout, Case& made);

  /// Fills in the outputs.
  void answer(const Layout& layout, Case& made);
  /// The same, for inputs that the reference may be forgiven for refusing. False if it does.
  bool try_answer(const Layout& layout, Case& made);

  /// Empty if the reference fails. It is then started again when it is next needed.
  std::optional<RoundTrip> consult(const Layout& layout, const Case& secret,
                                   const Question& question);
  /// The same, for inputs that the reference must take.
  RoundTrip require(const Layout& layout, const Case& secret, const Question& question);

  /// What the task's checker finds wrong with the outputs in `region`, for this case's inputs.
  std::optional<Failure> check(const Layout& layout, const Case& secret, const std::byte* region);

  /// Lists what it launches, unless it fails.
  void profile(const Layout& layout, const Case& secret, Profile::Builder profile);
  /// What a plain copy takes, timed as a kernel is, if it moves this much of a layout's bytes.
  /// NaN if the runner fails.
  Microseconds time_copy(std::uint64_t bytes);

  /// Why it last failed.
  [[nodiscard]] const Failure& failure() const { return failure_; }

 private:
  Runner& runner();
  void upload(capnp::List<capnp::Text>::Reader pieces, const Slot& slot, std::byte* region);
  void draw_custom_inputs(const Layout& layout, Case& made, bool with_constants);
  /// Says whether the runner is still sound.
  bool leave_arena();

  Accelerator& accelerator_;
  Launcher& launcher_;
  Setup setup_;
  ArenaHolder arena_holder_;
  std::unique_ptr<Runner> runner_;
  bool has_run_ahead_ = false;  ///< And has not been asked anything since.
  bool holds_memory_ = false;
  Failure failure_{};
};

/// A runner that has been asked to load the reference. It may have failed to.
std::unique_ptr<Runner> start_reference(Launcher& launcher, const Oracle::Setup& setup,
                                        const Arena* arena);

/// "TASK: the reference CAUSE; REMEDY"
InputError blame_reference(Task::Reader task, const std::string& cause, std::string_view remedy);
/// The same, for one that failed `when`.
InputError blame_reference(Task::Reader task, const std::string& when, const Failure& failure);

}  // namespace cultivar
