#include "fitness/runner/stopwatch.h"

#include <algorithm>
#include <atomic>
#include <string_view>
#include <thread>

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

/// Holds back the default stream, and so every stream that is not non-blocking. It is a host
/// function, which leaves no record of activity.
class Gate {
 public:
  /// It opens by itself after `longest`, or a call that waits for the device would wait for ever.
  void close(Microseconds longest) {
    opens_at_ = now() + longest;
    cuda::check(cudaLaunchHostFunc(cudaStreamLegacy, hold, this), "holding the device");
  }

  void open() { opens_at_ = Instant{}; }

 private:
  static void hold(void* gate) {
    while (now() < static_cast<Gate*>(gate)->opens_at_.load()) std::this_thread::yield();
  }

  std::atomic<Instant> opens_at_;
};

class CudaStopwatch final : public Stopwatch {
 public:
  CudaStopwatch(bool timing, Microseconds hold) : timing_{timing}, hold_{hold} {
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
    if (hold_.count() > 0) gate_.close(hold_);
    call();
    gate_.open();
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
  Microseconds hold_;
  Gate gate_;
  cudaStream_t stream_ = nullptr;  ///< For the life of the process, which serves one kernel.
  std::size_t eviction_bytes_ = 0;
  Memory eviction_;
};

}  // namespace

std::unique_ptr<Stopwatch> open_cuda_stopwatch(bool timing, Microseconds hold) {
  return std::make_unique<CudaStopwatch>(timing, hold);
}

}  // namespace cultivar
