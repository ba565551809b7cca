#include "fitness/cuda/activity.h"

#include <cupti.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "fitness/function_name.h"
#include "support/error.h"
#include "support/hash.h"

namespace cultivar::cuda {
namespace {

constexpr std::size_t kMostLaunches = 16;
/// The judge takes a long reply for the kernel's own writing.
constexpr std::size_t kMostDescriptions = 200;

// CUPTI's callbacks take no context, and may run on its own thread.
std::mutex seen_mutex;
std::vector<Activity> seen;

// Newer versions of these records keep these fields where they were.
Activity of_kernel(const CUpti_Activity* record) {
  const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
  return {.name = kernel.name != nullptr ? kernel.name : "kernel",
          .start_ns = kernel.start,
          .end_ns = kernel.end,
          .blocks = std::uint64_t{1} * kernel.gridX * kernel.gridY * kernel.gridZ,
          .threads = static_cast<std::uint32_t>(kernel.blockX * kernel.blockY * kernel.blockZ),
          .registers = kernel.registersPerThread,
          .local_bytes = kernel.localMemoryPerThread,
          .shared_bytes =
              static_cast<std::uint32_t>(kernel.staticSharedMemory + kernel.dynamicSharedMemory)};
}

Activity of_copy(const CUpti_Activity* record) {
  const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
  return {
      .name = kCopyName, .start_ns = copy.start, .end_ns = copy.end, .bytes_copied = copy.bytes};
}

Activity of_memset(const CUpti_Activity* record) {
  const auto& memset = *reinterpret_cast<const CUpti_ActivityMemset4*>(record);
  return {.name = "(memset)",
          .start_ns = memset.start,
          .end_ns = memset.end,
          .bytes_set = memset.bytes,
          .value_set = memset.value};
}

std::string description_of(const Activity& work) {
  if (work.bytes_copied > 0) return fmt::format("a copy of {} bytes", work.bytes_copied);
  if (work.bytes_set > 0)
    return fmt::format("a memset of {} bytes to {}", work.bytes_set, work.value_set);
  return fmt::format("the kernel {} ({})", function_name(work.name),
                     content_hash(work.name).substr(0, 8));
}

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = 1 << 16;
  *buffer = static_cast<std::uint8_t*>(std::calloc(*bytes, 1));
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*bytes*/, std::size_t valid_bytes) {
  const std::scoped_lock lock{seen_mutex};
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      seen.push_back(of_kernel(record));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      seen.push_back(of_copy(record));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      seen.push_back(of_memset(record));
    }
  }
  std::free(buffer);
}

void check(CUptiResult status) {
  if (status == CUPTI_SUCCESS) return;
  const char* cause = "unknown error";
  cuptiGetResultString(status, &cause);
  throw Unavailable{"CUPTI cannot time kernels here: {}; stop any other profiler", cause};
}

}  // namespace

void size_activity_buffers() {
  // Each flush costs a copy of a whole buffer. These are smaller than usual, and hold as much in
  // all.
  for (auto [attribute, value] :
       {std::pair{CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, std::size_t{128'000}},
        std::pair{CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, std::size_t{6250}}}) {
    std::size_t size = sizeof value;
    check(cuptiActivitySetAttribute(attribute, &size, &value));
  }
}

void watch_activity() {
  check(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_MEMSET}) {
    check(cuptiActivityEnable(kind));
  }
}

std::vector<Activity> take_activity() {
  check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::scoped_lock lock{seen_mutex};
  return std::exchange(seen, {});
}

std::optional<Activity> take_opening_memset(std::vector<Activity>& activity, std::uint64_t bytes) {
  std::ranges::sort(activity, {}, &Activity::start_ns);
  const auto found = std::ranges::find(activity, bytes, &Activity::bytes_set);
  if (found == activity.end()) return std::nullopt;
  const Activity memset = *found;
  activity.erase(found);
  return memset;
}

Microseconds span_of(const std::vector<Activity>& activity) {
  std::uint64_t start = UINT64_MAX;
  std::uint64_t end = 0;
  for (const Activity& each : activity) {
    // Both are zero for work that CUPTI could not time.
    if (each.end_ns == 0) continue;
    start = std::min(start, each.start_ns);
    end = std::max(end, each.end_ns);
  }
  return std::chrono::nanoseconds{end > start ? end - start : 0};
}

std::vector<std::string> sorted_descriptions(const std::vector<Activity>& activity) {
  std::map<std::string, std::size_t> counts;
  for (const Activity& each : activity) ++counts[description_of(each)];
  std::vector<std::string> descriptions;
  std::string others;
  for (const auto& [work, count] : counts) {
    const std::string line = count == 1 ? work : fmt::format("{}, {} times", work, count);
    if (descriptions.size() < kMostDescriptions) {
      descriptions.push_back(line);
    } else {
      others += line;
    }
  }
  if (!others.empty()) descriptions.push_back("other work (" + content_hash(others) + ")");
  std::ranges::sort(descriptions);
  return descriptions;
}

std::vector<Record<Launch>> launches_of(const std::vector<Activity>& activity) {
  std::map<std::string, std::vector<Activity>> by_name;
  for (const Activity& each : activity) by_name[each.name].push_back(each);
  std::vector<Record<Launch>> launches;
  launches.reserve(by_name.size());
  for (const auto& [name, all] : by_name) {
    launches.push_back(Record<Launch>::build([&name = name, &all = all](Launch::Builder launch) {
      launch.setName(function_name(name));
      launch.setCount(all.size());
      for (const Activity& each : all) {
        launch.setLatencyUs(launch.getLatencyUs() + span_of({each}).count());
      }
      launch.setBlocks(all[0].blocks);
      launch.setThreads(all[0].threads);
      launch.setRegisters(all[0].registers);
      launch.setSpillBytes(all[0].local_bytes);
      launch.setSharedBytes(all[0].shared_bytes);
    }));
  }
  std::ranges::sort(launches, std::greater{},
                    [](const Record<Launch>& launch) { return launch->getLatencyUs(); });
  launches.resize(std::min(launches.size(), kMostLaunches));
  return launches;
}

}  // namespace cultivar::cuda
