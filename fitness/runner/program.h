#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "fitness/runner/serve.h"
#include "fitness/runner/stopwatch.h"
#include "protocol/judge.capnp.h"

namespace cultivar {

/// The code that a runner has loaded. Each step throws Error, saying what the code did wrong.
class Program {
 public:
  virtual ~Program() = default;

  /// Untimed: gets the arguments ready.
  virtual void bind(Call::Reader call) = 0;
  /// Timed.
  virtual void invoke() = 0;
  /// Untimed: moves any returned outputs into the arena.
  virtual void collect() = 0;
  /// Fills the bound inputs from the task's own generator.
  virtual void generate(std::uint64_t seed) = 0;
};

/// A shared library with the shim in it.
std::unique_ptr<Program> load_native(std::string_view library, const Stopwatch& stopwatch);

/// A task's Python reference, run by the interpreter that called `cultivar_serve`.
std::unique_ptr<Program> load_hosted(Task::Reader task, CultivarHost host,
                                     std::span<std::byte> arena);

}  // namespace cultivar
