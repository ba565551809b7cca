#include "fitness/cuda/gate.h"

#include <array>
#include <thread>

#include "fitness/cuda/copy.h"
#include "fitness/cuda/driver.h"
#include "fitness/cuda/kernels.h"
#include "fitness/gate_flags.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/split_mix.h"

namespace cultivar::cuda {
namespace {

constexpr Seconds kPatience{60};

/// Readings of the device's clock, in nanoseconds.
struct Stamps {
  std::uint64_t began;
  std::uint64_t opened;
  std::uint64_t closed;
  std::uint64_t ended;
};

class CudaGate final : public Gate {
 public:
  CudaGate() { check(cudaStreamCreateWithFlags(&side_, cudaStreamNonBlocking), "making a stream"); }
  CudaGate(const CudaGate&) = delete;
  CudaGate& operator=(const CudaGate&) = delete;
  ~CudaGate() override { cudaStreamDestroy(side_); }

  /// The copies are kernels, since a copy engine would run beside the runner's work.
  void open(std::byte* flags, const std::vector<Copy>& inputs, const Buffers& outputs) override {
    key_ = secret_number();
    check(cudaMemsetAsync(sums_.get(), 0, sizeof(Sums)), "timing a call");
    auto* stamps = reinterpret_cast<Stamps*>(stamps_.get());
    launch_stamp(&stamps->began);
    for (const Copy& each : inputs) launch_copy(each.to, each.from, each.bytes);
    launch_copy(flushed_.get(), nullptr, flush_bytes_);
    launch_stamp(&stamps->opened);
    queue_signal(cudaStreamLegacy, flags + kGoFlag);
    queue_wait(cudaStreamLegacy, flags + kDoneFlag);
    launch_stamp(&stamps->closed);
    add_up(outputs, 0);
    launch_stamp(&stamps->ended);
    check(cudaGetLastError(), "timing a call");
  }

  Observation close(std::byte* flags) override {
    // A runner that has failed or lied has not set the flag.
    for (const Instant end = now() + kPatience; cudaStreamQuery(nullptr) == cudaErrorNotReady;) {
      if (now() > end) throw Unavailable{"a runner keeps the device from the judge; check it"};
      queue_signal(side_, flags + kDoneFlag);
      check(cudaStreamSynchronize(side_), "timing a call");
      std::this_thread::sleep_for(Microseconds{50});
    }
    Stamps at{};
    check(cudaMemcpy(&at, stamps_.get(), sizeof at, cudaMemcpyDefault), "timing a call");
    return {std::chrono::nanoseconds{at.closed - at.opened},
            std::chrono::nanoseconds{(at.opened - at.began) + (at.ended - at.closed)}};
  }

  bool saw(const Buffers& outputs) override {
    add_up(outputs, 1);
    Sums sums{};
    check(cudaMemcpy(&sums, sums_.get(), sizeof sums, cudaMemcpyDefault), "reading outputs");
    return sums[0] == sums[1];
  }

  Memory map(const Descriptor& block, std::uint64_t bytes) override {
    return map_shared(block, bytes);
  }

 private:
  /// Of the outputs as the call ended, and of them later.
  using Sums = std::array<std::uint64_t, 2>;

  void add_up(const Buffers& outputs, std::size_t sum) {
    SplitMix keys{key_};
    for (const std::span<std::byte> each : outputs) {
      launch_checksum(each.data(), each.size(), keys(),
                      reinterpret_cast<std::uint64_t*>(sums_.get()) + sum);
    }
  }

  std::uint64_t key_ = 0;
  Memory sums_ = allocate(sizeof(Sums));
  std::uint64_t flush_bytes_ = 2 * static_cast<std::uint64_t>(attribute(cudaDevAttrL2CacheSize));
  Memory flushed_ = allocate(flush_bytes_);
  Memory stamps_ = allocate(sizeof(Stamps));
  cudaStream_t side_ = nullptr;
};

}  // namespace

std::unique_ptr<Gate> make_gate() { return std::make_unique<CudaGate>(); }

}  // namespace cultivar::cuda
