#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fitness/runner/serve.h"
#include "fitness/runner/stopwatch.h"
#include "protocol/judge.capnp.h"
#include "support/error.h"

namespace cultivar {

using Lines = std::vector<std::string>;

/// What the loaded code did wrong, where that can be no accident.
class Cheated : public Error {
 public:
  using Error::Error;
};

/// The code that a runner has loaded. Each step throws Error, saying what the code did wrong.
/// Only `invoke` is timed.
class Program {
 public:
  virtual ~Program() = default;

  /// Gets the arguments ready. Here a tensor's offset is its address.
  virtual void bind(Call::Reader call) = 0;
  virtual void prepare() {}
  /// Says how the next call is to be made.
  virtual void announce(Manner /*manner*/) {}
  /// Has later calls put their work on this stream. Null is the default one.
  virtual void use_stream(void* /*stream*/) {}
  /// Has this workload's later calls allocate memory that the judge can map.
  virtual void use_shared_heap() {}
  virtual void invoke() = 0;
  /// The outputs that the last call returned, which the caller must copy into place.
  virtual std::vector<Delivery> take_deliveries() { return {}; }
  /// Moves a reference's outputs into place, and says what a call in this manner has found.
  virtual Lines collect(Manner /*manner*/) { return {}; }
};

/// A shared library with the shim in it.
std::unique_ptr<Program> load_native(Built::Reader built, void* stream);

/// NEFFs, on the NeuronCore that this process has claimed. `arena` is where each call's part is.
std::unique_ptr<Program> load_neffs(Built::Reader built, const Memory& arena);

/// Has the interpreter that called `cultivar_serve` perform a step, and returns its answer.
Lines perform(CultivarHost host, const char* step, const std::string& json = "");

/// The Python code that it has loaded.
std::unique_ptr<Program> hosted_program(CultivarHost host, bool is_reference);

}  // namespace cultivar
