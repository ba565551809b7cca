#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/kernel/language.h"

namespace cultivar {

/// The reference of sample_task(), and so a correct kernel for it on the cpu target.
inline constexpr const char* kSampleReference = R"(#include <cstdint>

extern "C" void run(const float* x, float gain, float* y, int64_t n) {
  for (int64_t i = 0; i < n; ++i) y[i] = gain * x[i];
}
)";

/// "scale": y[n] = gain * x[n] in float32, with gain 1.5. The workloads are w0, w1, ..., one for
/// each size.
inline Record<Task> sample_task(const std::vector<std::int64_t>& sizes = {1000, 4096}) {
  const auto declare_vector = [](Argument::Builder argument, const char* name) {
    argument.setName(name);
    argument.setDtype(Dtype::FLOAT32);
    argument.initShape(1).set(0, "n");
  };
  return Record<Task>::build([&](Task::Builder task) {
    task.setName("scale");
    task.setDescription("Multiplies a vector by a gain.");
    task.setReference(*make_kernel(Language::CPP, kSampleReference));
    task.initAxes(1)[0].setName("n");

    auto arguments = task.initInputs(2);
    declare_vector(arguments[0], "x");
    arguments[1].setName("gain");
    arguments[1].setDtype(Dtype::FLOAT32);
    arguments[1].setByValue(true);
    declare_vector(task.initOutputs(1)[0], "y");

    auto workloads = task.initWorkloads(sizes.size());
    for (unsigned i = 0; i < sizes.size(); ++i) {
      workloads[i].setId("w" + std::to_string(i));
      workloads[i].setAxes({sizes[i]});
      auto inputs = workloads[i].initInputs(2);
      inputs[0].setDims({sizes[i]});
      inputs[0].initRandom();
      inputs[1].initScalar().setReal(1.5);
      workloads[i].initOutputs(1)[0].setDims({sizes[i]});
      Tolerance::Builder tolerance = workloads[i].initTolerance();
      tolerance.setMaxAtol(1e-5);
      tolerance.setMaxRtol(1e-5);
      tolerance.setRequiredMatchedRatio(1);
    }
  });
}

}  // namespace cultivar
