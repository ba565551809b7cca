#pragma once

#include "support/descriptor.h"

namespace cultivar {

/// Closes, with seccomp, what Landlock at this version of its ABI leaves open: every way to a
/// socket, to the host's shared memory and keys, to a file's mode and times, and to another
/// process's limits, priority and signals. Nothing can leave the process group afterwards.
///
/// If `supervised`, the calls that an SyscallSupervisor decides wait for one on the descriptor that
/// is returned. Throws Unavailable.
Descriptor restrict_calls(int abi, bool supervised);

}  // namespace cultivar
