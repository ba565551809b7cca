#pragma once

#include <string>
#include <string_view>

#include "protocol/evaluate.capnp.h"
#include "protocol/task.capnp.h"

/// What the system prompt says on the neuron target.
namespace cultivar {

/// The form of a kernel, and the rules of the hardware and of the task's dialect.
std::string nki_text(Task::Reader task, Device::Reader device);

constexpr std::string_view kNkiJudging =
    "The kernel is simulated, then compiled for each workload, then run on the device. The "
    "simulator does not see whether tiles fit on the chip, or what Python the compiler takes. "
    "Latency is the core's own time for one execution, with inputs and outputs in HBM. Every timed "
    "call is checked against the reference, on fresh and secret inputs: never modify them, and "
    "write every element of each output.";

constexpr std::string_view kNkiKnobs =
    "WIDTH = 2048  # knob: 512 1024 2048 4096\n"
    "ROW_TILES = 2  # knob: 1 2 4\n"
    "# require: WIDTH * ROW_TILES <= 8192\n";

}  // namespace cultivar
