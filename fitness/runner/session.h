#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "fitness/runner/program.h"
#include "fitness/runner/stopwatch.h"
#include "protocol/channel.h"

namespace cultivar {

/// A runner's answers to its judge.
class RunnerSession {
 public:
  RunnerSession(Channel& judge, CultivarHost host) : judge_{judge}, host_{host} {}

  /// Throws Error, saying what the loaded code or the device did wrong.
  void answer(ToRunner::Reader request, FromRunner::Builder reply);
  /// Those that go with the last answer.
  std::vector<int> take_descriptors() { return std::exchange(descriptors_, {}); }

 private:
  /// A tensor in an allocation of its own.
  struct Copy {
    std::byte* home;
    std::uint64_t bytes;
    Memory memory;
  };

  void open(ToRunner::Open::Reader how);
  void release();
  void attach(std::uint64_t bytes);
  void load(Built::Reader built);
  void bind(Call::Reader call);
  std::byte* address_for(Call::Tensor::Reader tensor);
  void call(Manner manner, FromRunner::Builder reply);
  Lap time_copy(std::uint64_t bytes);
  void on_route(Route route, const std::function<void(GatedCalls&)>& step);
  /// Gives the outputs that the call returned. Throws Cheated for any that is not a whole one.
  std::vector<Delivery> invoke();
  void share_outputs(FromRunner::Builder reply);
  /// The copies that bring a call's outputs to where the judge will read them.
  [[nodiscard]] std::vector<Delivery> rerouted(std::vector<Delivery> deliveries) const;
  void run_untimed(const std::function<void()>& step);

  Channel& judge_;
  CultivarHost host_;
  bool instrumented_ = false;
  bool is_reference_ = false;
  std::unique_ptr<Stopwatch> stopwatch_;
  void* usual_stream_ = nullptr;
  Memory arena_;
  std::span<std::byte> used_;
  std::vector<std::span<std::byte>> outputs_;
  unsigned workload_ = 0;
  std::map<unsigned, void*> shared_outputs_;  ///< By their positions.
  std::vector<int> descriptors_;
  std::vector<Copy> copies_;
  std::unique_ptr<Program> program_;  ///< Until one is loaded, a call only clears the tensors.
  std::vector<std::unique_ptr<Program>> earlier_programs_;
};

}  // namespace cultivar
