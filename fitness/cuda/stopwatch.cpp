#include "fitness/runner/stopwatch.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <string_view>
#include <thread>
#include <utility>

#include "fitness/cuda/activity.h"
#include "fitness/cuda/copy.h"
#include "fitness/cuda/driver.h"
#include "fitness/cuda/shared_heap.h"
#include "fitness/gate_flags.h"
#include "support/error.h"

namespace cultivar {
namespace {

/// As KernelBench and GPU MODE flush the cache, whatever its size.
constexpr std::size_t kBenchmarksFlushBytes = std::size_t{256} << 20;

void wait_for_every_stream() {
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    throw Error{"the device reported: {}", cudaGetErrorString(status)};
  }
}

/// Holds back the default stream, and so every stream that is not non-blocking. It is a host
/// function, which leaves no record of activity.
class Hold {
 public:
  /// It opens by itself after `longest`, or a call that waits for the device would wait for ever.
  void close(Microseconds longest) {
    opens_at_ = now() + longest;
    cuda::check(cudaLaunchHostFunc(cudaStreamLegacy, hold, this), "holding the device");
  }

  void open() { opens_at_ = Instant{}; }

 private:
  static void hold(void* self) {
    while (now() < static_cast<Hold*>(self)->opens_at_.load()) std::this_thread::yield();
  }

  std::atomic<Instant> opens_at_;
};

void queue_copies(const std::vector<Delivery>& deliveries, cudaStream_t stream) {
  for (const Delivery& each : deliveries) {
    cuda::check(cudaMemcpyAsync(each.to, each.from, each.bytes, cudaMemcpyDefault, stream),
                "copying");
  }
}

/// Says whether the device has done nothing but copy and fill since its activity was last taken.
bool spoil(const std::vector<Delivery>& deliveries) {
  if (deliveries.empty()) return true;
  for (const Delivery& each : deliveries) {
    if (each.is_own) cuda::check(cudaMemsetAsync(each.from, kSpoiled, each.bytes), "spoiling");
  }
  wait_for_every_stream();
  return std::ranges::all_of(cuda::take_activity(), [](const cuda::Activity& each) {
    return std::string_view{each.name} == cuda::kCopyName || each.bytes_set > 0;
  });
}

/// What it makes lasts as long as the process.
class CudaGatedCalls final : public GatedCalls {
 public:
  CudaGatedCalls() {
    cuda::check(cudaStreamCreateWithFlags(&second_, cudaStreamNonBlocking), "creating a stream");
    cuda::check(cudaStreamCreate(&flags_), "creating a stream");
    cuda::check(cudaEventCreateWithFlags(&fence_, cudaEventDisableTiming), "creating an event");
  }

  [[nodiscard]] void* second_stream() const override { return second_; }

  void queue(std::byte* flags, Route route, const Invocation& call) override {
    // The default stream waits for every stream that is not non-blocking, and they for it. A gate
    // on it costs 3 us more where the work is there too, so that route has its flags beside it.
    const bool is_beside = route == Route::DEFAULT_STREAM;
    cudaStream_t stream = route == Route::USUAL_STREAM || is_beside ? cudaStreamLegacy : second_;
    const auto fence = [&] {
      if (is_beside) cuda::check(cudaEventRecord(fence_, stream), "ordering streams");
    };
    cuda::queue_wait(is_beside ? flags_ : stream, flags + kGoFlag);
    fence();
    deliveries_.clear();
    if (route == Route::GRAPH) {
      cuda::check(cudaGraphLaunch(graph_, stream), "launching a graph");
    } else {
      queue_copies(deliveries_ = call(), stream);
    }
    fence();
    cuda::queue_signal(is_beside ? flags_ : stream, flags + kDoneFlag);
  }

  Lap finish() override {
    wait_for_every_stream();
    return {.latency = cuda::span_of(cuda::take_activity()), .stray = !spoil(deliveries_)};
  }

  [[nodiscard]] std::optional<SharedPlace> find_shared(const Delivery& output) const override {
    return cuda::find_in_shared_heap(output.from, output.bytes);
  }

  std::string capture(const Invocation& call) override {
    cuda::check(cudaStreamBeginCapture(second_, cudaStreamCaptureModeGlobal), "capturing");
    std::string refusal;
    try {
      queue_copies(call(), second_);
    } catch (const Error& error) {
      refusal = error.what();
    }
    cudaGraph_t graph = nullptr;
    cudaError_t status = cudaStreamEndCapture(second_, &graph);
    if (status == cudaErrorStreamCaptureUnjoined) {
      throw Error{
          "it leaves work on another stream that its own does not wait for; join that with an "
          "event before `run` returns"};
    }
    if (status == cudaSuccess) status = cudaGraphInstantiate(&graph_, graph, 0);
    return refusal.empty() && status != cudaSuccess ? cudaGetErrorString(status) : refusal;
  }

 private:
  cudaStream_t second_ = nullptr;
  cudaStream_t flags_ = nullptr;
  cudaEvent_t fence_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
  std::vector<Delivery> deliveries_;
};

class CudaStopwatch final : public Stopwatch {
 public:
  CudaStopwatch(Watching watching, CallStart start, Microseconds hold)
      : start_{start}, longest_hold_{hold} {
    const bool timing = watching != Watching::never;
    if (timing) cuda::size_activity_buffers();
    if (watching == Watching::always) watch();
    cuda::open_device();
    cuda::check(cudaStreamCreate(&stream_), "creating a stream");
    flush_bytes_ = 2 * static_cast<std::size_t>(cuda::attribute(cudaDevAttrL2CacheSize));
    if (start == CallStart::BEHIND_FLUSH)
      flush_bytes_ = std::max(flush_bytes_, kBenchmarksFlushBytes);
    if (timing) flushed_ = cuda::allocate(flush_bytes_);
    for (auto& [limit, value] : first_limits_) cudaDeviceGetLimit(&value, limit);
    cudaGetLastError();
  }

  Memory map(const Descriptor& arena, std::uint64_t bytes) override {
    return cuda::map_shared(arena, bytes);
  }

  Memory allocate(std::uint64_t bytes) override { return cuda::allocate(bytes); }

  void copy(void* to, const void* from, std::uint64_t bytes) override {
    cuda::check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying");
  }

  /// Behind a gate, a small memset reads 1.2 us longer than a kernel, which a forger could keep.
  void write(std::span<std::byte> to, const std::byte* from) override {
    cuda::launch_copy(to.data(), from, to.size(), stream_);
    cuda::check(cudaGetLastError(), "filling");
  }

  void reset() override {
    // A device that has no such setting refuses it.
    const cudaStreamAttrValue no_window{};
    cudaStreamSetAttribute(stream_, cudaStreamAttributeAccessPolicyWindow, &no_window);
    for (const auto& [limit, value] : first_limits_) cudaDeviceSetLimit(limit, value);
    cudaDeviceSetCacheConfig(cudaFuncCachePreferNone);
    cudaGetLastError();
  }

  [[nodiscard]] void* stream() const override { return stream_; }
  GatedCalls* gated() override { return gated_ ? &*gated_ : &gated_.emplace(); }

  void settle() override {
    wait_for_every_stream();
    if (is_watching_) cuda::take_activity();
  }

  Lap time(const Invocation& call, bool traced) override {
    watch();
    const bool behind_flush = start_ == CallStart::BEHIND_FLUSH;
    cuda::check(cudaMemsetAsync(flushed_.get(), 0, flush_bytes_, stream_), "flushing L2");
    if (!behind_flush) wait_for_every_stream();
    if (start_ == CallStart::QUEUED) hold_.close(longest_hold_);
    const std::vector<Delivery> deliveries = call();
    hold_.open();
    wait_for_every_stream();

    // Reading CUPTI's records is the costliest part of a hand-over, so it is done once.
    std::vector<cuda::Activity> work = cuda::take_activity();
    const std::optional<cuda::Activity> flush = cuda::take_opening_memset(work, flush_bytes_);
    Lap lap;
    if (traced) {
      lap.launches = cuda::launches_of(work);
      lap.work = cuda::sorted_descriptions(work);
    }
    if (flush) {
      const std::uint64_t earliest_ns = behind_flush ? flush->start_ns : flush->end_ns;
      lap.stray = std::ranges::any_of(work, [&](const cuda::Activity& each) {
        return each.end_ns > 0 && each.start_ns < earliest_ns;
      });
      if (behind_flush && !work.empty()) work.push_back({"", flush->end_ns, flush->end_ns});
    }
    lap.latency = cuda::span_of(work);

    queue_copies(deliveries, cudaStreamLegacy);
    lap.stray |= !spoil(deliveries);
    lap.delivered = !deliveries.empty();
    return lap;
  }

 private:
  void watch() {
    if (!std::exchange(is_watching_, true)) cuda::watch_activity();
  }

  bool is_watching_ = false;
  CallStart start_;
  Microseconds longest_hold_;
  Hold hold_;
  cudaStream_t stream_ = nullptr;  ///< For the life of the process.
  std::map<cudaLimit, std::size_t> first_limits_{{cudaLimitPersistingL2CacheSize, 0},
                                                 {cudaLimitMaxL2FetchGranularity, 0}};
  std::size_t flush_bytes_ = 0;
  Memory flushed_;
  std::optional<CudaGatedCalls> gated_;
};

}  // namespace

std::unique_ptr<Stopwatch> open_cuda_stopwatch(Watching watching, CallStart start,
                                               Microseconds hold) {
  return std::make_unique<CudaStopwatch>(watching, start, hold);
}

}  // namespace cultivar
