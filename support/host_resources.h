#pragma once

#include <cstdint>

namespace cultivar {

/// How many cores this process may run on.
unsigned usable_cores();

/// How many more bytes it could take: by the host's memory, and by any limit of its cgroup.
std::uint64_t available_memory();

}  // namespace cultivar
