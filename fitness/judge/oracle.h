#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "fitness/judge/arena_holder.h"
#include "fitness/judge/case.h"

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

  Oracle(Accelerator& accelerator, Setup setup, ArenaHolder arena_holder)
      : accelerator_{accelerator},
        setup_{std::move(setup)},
        arena_holder_{std::move(arena_holder)} {}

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

  /// Why it last failed.
  [[nodiscard]] const Failure& failure() const { return failure_; }

 private:
  Runner& runner();
  void upload(capnp::List<capnp::Text>::Reader pieces, const Slot& slot, std::byte* region);
  void draw_custom_inputs(const Layout& layout, Case& made, bool with_constants);
  /// Says whether the runner is still sound.
  bool leave_arena();

  Accelerator& accelerator_;
  Setup setup_;
  ArenaHolder arena_holder_;
  std::optional<Runner> runner_;
  Failure failure_{};
};

/// "TASK: the reference CAUSE; REMEDY"
InputError blame_reference(Task::Reader task, const std::string& cause, std::string_view remedy);
/// The same, for one that failed `when`.
InputError blame_reference(Task::Reader task, const std::string& when, const Failure& failure);

}  // namespace cultivar
