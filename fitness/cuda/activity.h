#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/profile.capnp.h"
#include "protocol/record.h"
#include "support/clock.h"

/// What the device has done for this process, on any stream, as CUPTI saw it.
namespace cultivar::cuda {

constexpr const char* kCopyName = "(copy)";

struct Activity {
  const char* name;  ///< Mangled. It lasts as long as the process.
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t blocks = 0;
  std::uint32_t threads = 0;
  std::uint32_t registers = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t shared_bytes = 0;
  std::uint64_t bytes_copied = 0;
  std::uint64_t bytes_set = 0;
  std::uint32_t value_set = 0;
};

/// Call each once, and the first before the device is opened. They throw Unavailable.
void size_activity_buffers();
void watch_activity();

/// All that has ended since the last time.
std::vector<Activity> take_activity();

/// Sorts by start, and takes out the first memset of this size, if there is one.
std::optional<Activity> take_opening_memset(std::vector<Activity>& activity, std::uint64_t bytes);

/// From the first start to the last end.
Microseconds span_of(const std::vector<Activity>& activity);

/// They tell apart what SOL-ExecBench's timer does.
std::vector<std::string> sorted_descriptions(const std::vector<Activity>& activity);

/// Summed by name, longest first.
std::vector<Record<Launch>> launches_of(const std::vector<Activity>& activity);

}  // namespace cultivar::cuda
