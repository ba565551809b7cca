#pragma once

#include "sandbox/sandbox.h"
#include "support/descriptor.h"

namespace cultivar {

/// Closes, with seccomp, what Landlock at this version of its ABI leaves open: every way to a
/// socket, to the host's shared memory and keys, to a file's mode and times, and to another
/// process's limits, priority and signals. Nothing can leave the process group afterwards.
///
/// If the command `delegates`, the calls that an SyscallSupervisor decides wait for one on the
/// descriptor that is returned. Throws Unavailable.
Descriptor restrict_calls(int abi, const Access& access);

/// Leaves a command that has the network only the sockets of IPv4 and IPv6. Throws Unavailable.
void restrict_to_internet();

}  // namespace cultivar
