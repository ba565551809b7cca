#pragma once

#include <cstdint>
#include <string>

#include "fitness/build/toolchain.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// One argument of a native kernel, in each form that its type might want.
struct ShimArgument {
  void* pointer;
  double real;
  std::int64_t integer;
};

/// What the shim exports. It calls `run`, or `prepare` if the kernel has one, and returns null or
/// the text of a launch error.
using ShimEntry = const char* (*)(const ShimArgument* arguments, void* stream, bool preparing);
constexpr const char* kShimEntryName = "cultivar_call";
/// In a library that holds a pair of settings, the unsigned variable that chooses one.
constexpr const char* kSettingName = "cultivar_setting";

/// A source file that includes `entry_file`, holds its `run` to the task's signature and exports
/// it.
std::string shim_source(Task::Reader task, Target target, const Toolchain& toolchain,
                        const std::string& entry_file);

}  // namespace cultivar
