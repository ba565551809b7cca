#pragma once

#include "support/descriptor.h"

namespace cultivar {

/// Closes, with seccomp, what Landlock at this version of its ABI leaves open: every way to a
/// socket, to the host's shared memory and keys, to a file's mode and times, and to another
/// process's limits, priority and signals. Nothing can leave the process group afterwards.
///
/// If `ushered`, the calls that an Usher decides wait for one on the descriptor that is returned.
/// Throws Unavailable.
Descriptor restrict_calls(int abi, bool ushered);

}  // namespace cultivar
