#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

#include "fitness/memory.h"
#include "support/error.h"

namespace cultivar {

/// Maps a shared file, or fresh private memory for a negative descriptor. Every page is present
/// from the start, so that no timed call pays for a page fault.
inline Memory map_memory(int descriptor, std::uint64_t bytes) {
  const int sharing = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_POPULATE, descriptor, 0);
  if (memory == MAP_FAILED) {
    throw Unavailable{"cannot map {} bytes: {}; use smaller workloads or a host with more memory",
                      bytes, system_message()};
  }
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

/// One core's private cache.
inline std::size_t l2_bytes() {
  const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? static_cast<std::size_t>(reported) : std::size_t{2} << 20;
}

}  // namespace cultivar
