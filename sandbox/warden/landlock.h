#pragma once

#include "sandbox/sandbox.h"

namespace cultivar {

/// The versions of Landlock's ABI that brought something that we use.
enum LandlockAbi {
  kLandlockRenames = 2,     ///< Linux 5.19. Before it, no file can move to another folder.
  kLandlockTruncation = 3,  ///< Linux 6.2.
  kLandlockIoctl = 5,       ///< Linux 6.10.
  kLandlockScopes = 6,      ///< Linux 6.12.
};

/// This kernel's version. Throws Unavailable, with the bare cause, if it has none.
int kernel_landlock_abi();

/// From here on, this process and its children can open only what `access` names, the plainest
/// devices, this process's own part of /proc and the parts that are about no process. They cannot
/// trace or look into any process but each other. It must have one thread, and no new privileges.
/// Throws Unavailable.
void restrict_files(const Access& access, int abi);

}  // namespace cultivar
