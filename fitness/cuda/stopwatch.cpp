#include "fitness/runner/stopwatch.h"

#include <algorithm>
#include <string_view>

#include "fitness/cuda/activity.h"
#include "fitness/cuda/driver.h"
#include "support/error.h"

namespace cultivar {
namespace {

void wait_for_every_stream() {
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    throw Error{"the device reported: {}", cudaGetErrorString(status)};
  }
}

class CudaStopwatch final : public Stopwatch {
 public:
  explicit CudaStopwatch(bool timing) : timing_{timing} {
    if (timing) cuda::watch_activity();
    cuda::open_device();
    cuda::check(cudaStreamCreate(&stream_), "creating a stream");
    eviction_bytes_ = 2 * static_cast<std::size_t>(cuda::attribute(cudaDevAttrL2CacheSize));
    if (timing) eviction_ = cuda::allocate(eviction_bytes_);
  }

  Memory map(const Descriptor& arena, std::uint64_t bytes) override {
    return cuda::map_shared(arena, bytes);
  }

  Memory allocate(std::uint64_t bytes) override { return cuda::allocate(bytes); }

  void copy(void* to, const void* from, std::uint64_t bytes) override {
    cuda::check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying");
  }

  [[nodiscard]] void* stream() const override { return stream_; }

  void settle() override {
    wait_for_every_stream();
    if (timing_) cuda::take_activity();
  }

  Lap time(const std::function<void()>& call, std::span<std::byte> /*used*/, bool traced) override {
    cuda::check(cudaMemsetAsync(eviction_.get(), 0, eviction_bytes_, stream_), "flushing L2");
    wait_for_every_stream();
    call();
    wait_for_every_stream();

    // Reading CUPTI's records is the costliest part of a hand-over, so it is done once.
    std::vector<cuda::Activity> work = cuda::take_activity();
    Lap lap{.stray = !cuda::drop_opening_memset(work, eviction_bytes_)};
    lap.latency = cuda::span_of(work);
    if (traced) lap.launches = cuda::launches_of(work);
    return lap;
  }

  bool deliver(const std::vector<Delivery>& deliveries) override {
    for (const Delivery& each : deliveries) copy(each.to, each.from, each.bytes);
    wait_for_every_stream();
    for (const Delivery& each : deliveries) {
      if (each.is_own)
        cuda::check(cudaMemsetAsync(each.from, kSpoiled, each.bytes, stream_),
                    "spoiling an output");
    }
    wait_for_every_stream();
    const std::vector<cuda::Activity> work = cuda::take_activity();
    return std::ranges::all_of(work, [](const cuda::Activity& each) {
      return std::string_view{each.name} == cuda::kCopyName || each.bytes_set > 0;
    });
  }

 private:
  bool timing_;
  cudaStream_t stream_ = nullptr;  ///< For the life of the process, which serves one kernel.
  std::size_t eviction_bytes_ = 0;
  Memory eviction_;
};

}  // namespace

std::unique_ptr<Stopwatch> open_cuda_stopwatch(bool timing) {
  return std::make_unique<CudaStopwatch>(timing);
}

}  // namespace cultivar
