#include "fitness/runner/stopwatch.h"

#include <cupti.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "fitness/cuda/driver.h"
#include "support/error.h"

namespace cultivar {
namespace {

/// From the first activity's start to the last one's end, in nanoseconds.
struct Span {
  std::uint64_t start = UINT64_MAX;
  std::uint64_t end = 0;

  template <typename Activity>
  void include(const CUpti_Activity* record) {
    const auto* activity = reinterpret_cast<const Activity*>(record);
    // Both are zero for work that CUPTI could not time.
    if (activity->end == 0) return;
    start = std::min(start, activity->start);
    end = std::max(end, activity->end);
  }
};

// CUPTI's callbacks take no context, and may run on its own thread.
std::mutex span_mutex;
Span span;

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = 1 << 16;
  *buffer = static_cast<std::uint8_t*>(std::calloc(*bytes, 1));
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*bytes*/, std::size_t valid_bytes) {
  const std::scoped_lock lock{span_mutex};
  CUpti_Activity* record = nullptr;
  // Newer versions of these records keep the timestamps where they were.
  while (cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      span.include<CUpti_ActivityKernel9>(record);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      span.include<CUpti_ActivityMemcpy5>(record);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      span.include<CUpti_ActivityMemset4>(record);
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

/// Waits for every stream, then returns the span of all work since the last time.
Span finish_work() {
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    throw Error{"the device reported: {}", cudaGetErrorString(status)};
  }
  check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::scoped_lock lock{span_mutex};
  return std::exchange(span, {});
}

/// What this acquires lasts as long as the process, which serves one kernel.
class CudaStopwatch final : public Stopwatch {
 public:
  CudaStopwatch(const Descriptor& arena, std::uint64_t bytes) {
    check(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
    for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMSET}) {
      check(cuptiActivityEnable(kind));
    }
    cuda::open_device();
    arena_ = cuda::map_shared(arena, bytes);
    cuda::check(cudaStreamCreate(&stream_), "creating a stream");
    eviction_bytes_ = 2 * static_cast<std::size_t>(cuda::attribute(cudaDevAttrL2CacheSize));
    cuda::check(cudaMalloc(&eviction_, eviction_bytes_), "allocating the buffer that flushes L2");
  }

  [[nodiscard]] std::byte* arena() const override { return arena_; }
  [[nodiscard]] void* stream() const override { return stream_; }

  Microseconds time(const std::function<void()>& call, std::span<std::byte> /*used*/) override {
    cuda::check(cudaMemsetAsync(eviction_, 0, eviction_bytes_, stream_), "flushing L2");
    finish_work();

    call();
    const Span work = finish_work();
    return std::chrono::nanoseconds{work.end > work.start ? work.end - work.start : 0};
  }

 private:
  std::byte* arena_ = nullptr;
  cudaStream_t stream_ = nullptr;
  void* eviction_ = nullptr;
  std::size_t eviction_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Stopwatch> open_cuda_stopwatch(const Descriptor& arena, std::uint64_t bytes) {
  return std::make_unique<CudaStopwatch>(arena, bytes);
}

}  // namespace cultivar
